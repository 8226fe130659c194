#pragma once

#include <optional>
#include <set>
#include <string>

#include "job/input_locations.hpp"
#include "master/history_recorder.hpp"
#include "master/task_results.hpp"
#include "master/worker_registry.hpp"
#include "schedule/save_policy.hpp"
#include "status/console.hpp"

namespace mr::detail {

// What the scheduler needs to know of a job and of its workers.
Workload workload_of(const JobRecord& job, const Options& options, std::uint64_t memory,
                     const InputLocations& locations, const TaskResults& results,
                     const WorkerRegistry& workers);

// The master's work while tasks run: it turns workers' messages into the scheduler's events and
// into task results, and the scheduler's commands into messages. It uses no MPI, files or clock.
class TaskCoordinator {
 public:
  TaskCoordinator(const JobRecord& job, const Options& options, Workload workload,
                  TaskResults& results, WorkerRegistry& workers, Console& console,
                  History& history);

  // Timeouts go by `awake`, the time limit by `elapsed`, and the history by `in_all_launches`.
  void set_time(double awake, double elapsed, double in_all_launches);
  void handle(WorkerId worker, const message::Progress& progress);
  void handle(WorkerId worker, const message::Computed& computed);
  void handle(WorkerId worker, const TaskResult& result);
  void handle(WorkerId worker, const TaskFailure& failure);
  void handle(WorkerId worker, const message::Fetched& fetched);
  void handle(WorkerId worker, const message::Served& served);
  void handle(WorkerId worker, const message::OutputsLost& loss);
  void handle(WorkerId worker, const message::ColumnBroken& broken);
  void handle(WorkerId worker, const message::Saved& saved);
  void handle(WorkerId worker, const message::ScratchHung& hung);
  void handle(WorkerId worker, const message::Rejoin& rejoin);
  void lose(WorkerId worker);
  void advance();
  void halt() { scheduler_.halt(); }
  // Once it is clear that the job outlives them; otherwise its own message says the same.
  void tell_of_retirements();

  // Has the workers copy all unsaved map output into the checkpoint.
  void start_save();
  const SavePolicy& saves() const { return saves_; }

  const Scheduler& scheduler() const { return scheduler_; }
  // Set once the job cannot go on.
  const std::optional<std::string>& failure() const { return failure_; }
  void describe(JobReport& report) const;
  void describe(Snapshot& snapshot) const;

 private:
  void count_result(const Assignment& attempt, const TaskResult& result);
  Cause judge(const Assignment& attempt, const TaskFailure& failure);
  void carry_out(const Command& command);
  void announce_shuffle(WorkerId only);
  void end_save(WorkerId worker);
  std::string explain(const GiveUp& reason) const;

  const JobRecord& job_;
  const Options& options_;
  TaskResults& results_;
  WorkerRegistry& workers_;
  Console& console_;
  HistoryRecorder recorder_;
  Scheduler scheduler_;
  SavePolicy saves_;
  std::set<WorkerId> saving_;

  double now_ = 0;
  double elapsed_ = 0;
  double shuffle_moved_at_ = 0;
  std::uint64_t shuffle_bytes_ = 0;
  LocalityTally locality_;
  std::map<TaskId, std::string> last_failures_;
  std::string last_loss_;
  std::string last_retirement_;
  std::vector<std::pair<TaskId, std::string>> untold_retirements_;
  std::string last_save_problem_;
  std::optional<std::string> failure_;
};

TaskTally to_tally(const PhaseTally& phase);

}  // namespace mr::detail
