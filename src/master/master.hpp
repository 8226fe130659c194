#pragma once

#include "master/job_output.hpp"
#include "master/task_coordinator.hpp"
#include "rpc/session.hpp"

namespace mr::detail {

// Rank 0: takes a job through its phases. Its main thread only passes messages; all that touches
// OUT runs on a thread of its own.
class Master {
 public:
  Master(const StageContext& stage, Session& session, std::uint64_t conversation,
         StatusWriter& status, std::shared_ptr<Mailbox> mailbox);

  // True if it did something.
  bool step();
  bool done() const { return phase_ == Phase::done; }
  const JobOutcome& outcome() const { return finish_.outcome; }

 private:
  enum class Phase {
    gather,   // waits for each worker's Hello
    prepare,  // claims OUT and plans the tasks
    run,
    save,     // copies map output for a restart, if the job is not done
    finish,   // writes the last checkpoint, and commits
    dismiss,  // tells the workers how it ended
    part,     // waits for each worker's Bye
    done,
  };

  // With one process the worker is rank 0 too.
  Rank rank_of(WorkerId worker) const { return session_.size() == 1 ? 0 : worker + 1; }
  static WorkerId worker_of(Rank rank) { return rank == 0 ? 0 : rank - 1; }
  void send(std::span<const WorkerId> workers, const ToWorker& message);
  void receive(WorkerId worker, ToMaster& received);
  void lose(WorkerId worker, const char* how);
  void on_file_thread(Work work, std::function<void(std::optional<Error>)> then);
  double elapsed() const { return steady_seconds() - session_.started(); }
  void enter(Phase next, double deadline = 0);
  void note_time(const char* phase);

  Helpers choose_helpers() const;
  void gather();
  void begin_tasks();
  void run();
  void show();
  void checkpoint();
  void stop(Status status, std::string message);
  void save();
  void finish();
  void end_unstarted(Status status, std::string message);
  void dismiss();
  void part();

  const StageContext& stage_;
  const Options& options_ = stage_.options;
  Session& session_;
  const std::uint64_t conversation_;
  StatusWriter& status_;
  std::shared_ptr<Mailbox> mailbox_;
  std::vector<std::pair<WorkerId, ToMaster>> received_;
  RpcService service_;
  WorkerRegistry workers_;
  Console console_;
  AwakeClock clock_;

  Phase phase_ = Phase::gather;
  double deadline_ = 0;  // of the phase, by elapsed()
  StopRequest stop_ = StopRequest::no;
  std::map<std::string, double> seconds_;
  double noted_ = 0;
  double next_advance_ = 0;

  LaunchResources resources_;
  JobOutput output_;
  std::optional<TaskResults> results_;
  std::optional<TaskCoordinator> coordinator_;

  bool writing_ = false;
  bool checkpoint_failed_ = false;
  double next_checkpoint_ = 0;
  bool last_save_started_ = false;
  message::Finish finish_;

  Executor files_;
};

}  // namespace mr::detail
