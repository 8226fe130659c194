#pragma once

#include "job/input_check.hpp"
#include "job/stage_context.hpp"
#include "master/helpers.hpp"
#include "master/job_planner.hpp"
#include "master/task_results.hpp"
#include "output/checkpoint_files.hpp"
#include "output/status_writer.hpp"

namespace mr::detail {

// All that the master does to OUT, from the claim to _SUCCESS. It runs on the master's file thread.
class JobOutput {
 public:
  JobOutput(const StageContext& stage, StatusWriter& status) : stage_(stage), status_(status) {}

  // Claims OUT, and plans the job or takes it up. Throws a refusal.
  void prepare(const LaunchResources& resources);
  // These two are for any thread, once prepare() has returned.
  PreparedJob& prepared() { return prepared_; }
  const MetadataDirectory& metadata() const { return committer_->metadata(); }

  // Records the state, and then publishes the files that it lists.
  void checkpoint(TaskResults::Snapshot& snapshot);
  // Commits the job if `report` says that it is done, and otherwise leaves it to be resumed. A
  // failure goes into the report. Returns whether another launch has taken OUT over.
  bool finish(TaskResults::Snapshot& snapshot, JobReport& report);

 private:
  void commit(const InputDigests& digests, JobReport& report);
  void commit_writes(JobReport& report);
  void join_parts(JobReport& report);
  bool abandon(JobReport& report);

  const StageContext& stage_;
  StatusWriter& status_;
  std::unique_ptr<OutputCommitter> committer_;
  Helpers helpers_;
  PreparedJob prepared_;
  std::optional<StateFiles> states_;
  std::optional<FileDigester> file_digester_;
  std::exception_ptr checkpoint_failure_;
};

}  // namespace mr::detail
