#pragma once

#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "job/input_check.hpp"
#include "master/job_planner.hpp"
#include "master/run_context.hpp"
#include "master/task_coordinator.hpp"

namespace mr::detail {

// Rank 0: takes a launch through its phases. Its main thread only passes messages; all that
// touches OUT runs on a thread of its own.
class Master {
 public:
  // `problem` is why the job is refused, if it is.
  Master(JobSpec job, Options options, std::string problem, RunContext& context,
         std::unique_ptr<Link> link, std::uint32_t workers, std::shared_ptr<Mailbox> mailbox);

  // True if it did something.
  bool step();
  bool done() const { return phase_ == Phase::done; }
  const JobOutcome& outcome() const { return finish_.outcome; }

 private:
  enum class Phase { gather, prepare, run, save, record, drain, part, release, done };

  void receive(const Link::Delivery& delivery);
  void lose(WorkerId worker, const char* how);
  void on_file_thread(Work work, std::function<void(std::exception_ptr)> then);
  double elapsed() const { return steady_seconds() - context_.started; }
  void enter(Phase next, double deadline = 0);
  void note_time(const char* phase);

  void gather();
  void begin_tasks();
  void run();
  void show();
  void checkpoint();
  void write_snapshot(TaskResults::Snapshot& snapshot);
  void stop(Status status, std::string message);
  void save();
  void record();
  bool record_on_file_thread(TaskResults::Snapshot& snapshot, JobReport& report);
  void end_unstarted(Status status, std::string message);
  void drain();
  void part();
  void require_one_version_of_inputs(const InputDigests& digests);
  void join_parts(JobReport& report);

  const JobSpec job_;
  const Options options_;
  const std::string problem_;
  RunContext& context_;
  std::shared_ptr<Mailbox> mailbox_;
  WorkerRegistry workers_;
  Console console_;
  AwakeClock clock_;

  Phase phase_ = Phase::gather;
  double deadline_ = 0;  // of the phase, by elapsed()
  StopRequest stop_ = StopRequest::no;
  std::map<std::string, double> seconds_;
  double noted_ = 0;
  double next_advance_ = 0;

  LaunchResources shape_;
  OutputDirectory output_;
  PreparedJob prepared_;
  std::optional<FileDigester> file_digester_;
  std::unique_ptr<TaskResults> results_;
  std::unique_ptr<TaskCoordinator> coordinator_;
  bool writing_ = false;
  std::exception_ptr write_failure_;
  double next_checkpoint_ = 0;
  bool last_save_started_ = false;

  message::Finish finish_;
  Executor files_;
};

}  // namespace mr::detail
