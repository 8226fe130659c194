#pragma once

#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "master/task_coordinator.hpp"
#include "job/input_check.hpp"
#include "master/job_planner.hpp"
#include "master/run_context.hpp"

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
  const Ending& ending() const { return finish_.ending; }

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
  void write_snapshot(Ledger::Snapshot& snapshot);
  void stop(Status status, std::string message);
  void save();
  void record();
  bool record_on_file_thread(Ledger::Snapshot& snapshot, JobReport& report);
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
  Roster roster_;
  Console console_;
  AwakeClock clock_;

  Phase phase_ = Phase::gather;
  double deadline_ = 0;  // of the phase, by elapsed()
  StopRequest stop_ = StopRequest::no;
  std::map<std::string, double> seconds_;
  double noted_ = 0;
  double next_advance_ = 0;

  LaunchShape shape_;
  OutputDirectory output_;
  Prepared prepared_;
  std::optional<FileDigester> file_digester_;
  std::unique_ptr<Ledger> ledger_;
  std::unique_ptr<Foreman> foreman_;
  bool writing_ = false;
  std::exception_ptr write_failure_;
  double next_checkpoint_ = 0;
  bool last_save_started_ = false;

  message::Finish finish_;
  Executor files_;
};

}  // namespace mr::detail
