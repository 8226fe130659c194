#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "job/attempt.hpp"
#include "job/messages.hpp"
#include "status/report.hpp"

namespace mr::detail {

// What the tasks of a job have produced, over all its launches: the master's side of the
// checkpoint. It touches no file.
class TaskResults {
 public:
  TaskResults(const JobRecord& job, JobState state, std::set<TaskId> lacking_files,
              const std::string& output);

  // `node_of` gives the id of a node by name, or `none`.
  std::vector<EarlierResult> earlier_results(
      const std::function<NodeId(const std::string&)>& node_of) const;
  TaskOrder order(const Assignment& assignment, bool adoption) const;
  // Where the outputs of these maps are.
  SiteOutputs site_outputs(std::uint32_t site, const std::vector<Origin>& maps) const;
  bool has_skips(TaskId task) const { return skips_.contains(task); }

  // Throws Fatal if the result clashes with another task's, or comes from a changed input.
  void accept(TaskId task, const std::string& node, const TaskResult& result);
  void forget_output(TaskId map);

  enum class Blame { unsure, noted, skipped, over_limit };
  // Notes that an attempt failed on this record. The second time, the record is skipped.
  Blame blame(const BadRecord& record, std::size_t skips_given, std::size_t limit);
  void note_failure(TaskId task) { failed_.insert(task); }

  struct Unsaved {
    TaskId task;
    std::string node;
    Location location;
  };
  std::vector<Unsaved> unsaved() const;
  std::uint64_t unsaved_bytes() const { return unsaved_bytes_; }
  void saved(TaskId map, const Location& copy);

  bool changed() const { return changed_; }
  struct Snapshot {
    JobState state;
    std::vector<OutputFile> unpublished;
  };
  // Of a large job it mostly gives only the changes since the last, unless asked for the `whole`.
  Snapshot take_snapshot(bool whole);

  // Fills in the counters and skipped records.
  void describe(JobReport& report) const;
  std::vector<std::string> file_names() const;

 private:
  void accept_digest(TaskId map, MapDigest digest);
  void accept_first(TaskId task, const TaskResult& result);
  OutputCopy to_copy(TaskId map, const std::string& node, const Location& location);
  Location to_location(const OutputCopy& copy) const;
  void set_copies(TaskId map, const OutputCopy& on_scratch, const OutputCopy& saved);

  const JobRecord& job_;
  const std::string output_;
  std::vector<std::uint64_t> file_starts_;

  std::vector<std::uint8_t> finished_;
  std::set<TaskId> lacking_files_;
  std::vector<Place> places_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> place_ids_;
  std::vector<OutputCopy> on_scratch_;  // by task
  std::vector<OutputCopy> saved_;
  std::vector<MapDigest> digests_;
  std::uint64_t unsaved_bytes_ = 0;

  Counters counters_;
  std::map<std::string, OutputFile> files_;
  std::vector<OutputFile> unpublished_;
  std::map<TaskId, std::vector<BadRecord>> skips_;  // in the order they were found
  std::size_t skip_count_ = 0;
  std::map<TaskId, std::vector<BadRecord>> suspects_;
  std::set<TaskId> failed_;
  bool changed_ = false;
  std::set<TaskId> changed_tasks_;  // since the last snapshot
  std::size_t places_taken_ = 0;
  std::size_t partial_snapshots_left_ = 0;
};

}  // namespace mr::detail
