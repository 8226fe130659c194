#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "job/stage_context.hpp"
#include "rpc/session.hpp"
#include "shuffle/exchange.hpp"
#include "worker/attempt_queue.hpp"
#include "worker/scratch.hpp"

namespace mr::detail {

// Does what the master says. Its main thread only passes messages, so it keeps answering whatever
// user code or the file system does.
class Worker {
 public:
  // It is `unfit` if user code of an earlier stage crashed in this process, or is still stuck.
  Worker(const StageContext& stage, Session& session, std::uint64_t conversation, bool unfit,
         std::shared_ptr<Mailbox> mailbox);

  // True if it did something.
  bool step();
  bool in_round() const { return exchange_.in_round(); }
  // Set once the launch is over for this worker.
  const std::optional<JobOutcome>& outcome() const { return outcome_; }

  // The rest is for after that.
  // While a thread is still at work, destruction waits for it; after a crash, for ever.
  bool idle();
  bool crashed() const { return attempts_ && attempts_->crashed(); }
  void remove_scratch();

 private:
  void send(const ToMaster& message) { session_.send(std::array{Rank{0}}, message, conversation_); }
  void greet(const ScratchRoot& root);

  void handle(LaunchPlan& plan);
  void handle(const message::CleanScratch& sweep);
  void handle(TaskOrder& order) { attempts_->add(std::move(order)); }
  void handle(const command::HoldOutput& hold);
  void handle(const command::DropOutput& drop);
  void handle(const command::Cancel& cancel) { attempts_->cancel(cancel.attempt); }
  void handle(message::Wave& wave);
  void handle(const message::AbandonWave& abandon);
  void handle(const message::Save& save);
  void handle(const message::Halt& /*halt*/) { exchange_.cut(); }
  void handle(const message::DropAllWork& dismiss);
  void handle(message::Finish& finish);

  void on_wave_done(message::WaveDone done);
  void report_progress(double now);
  void watch_scratch(double now);
  bool may_wait_for_scratch(double now);
  void wind_up(double now);

  JobSpec job_;
  const Options options_;
  const WorkerId id_;
  Session& session_;
  const std::uint64_t conversation_;
  std::vector<ToWorker> received_;
  RpcService service_;
  std::shared_ptr<Mailbox> mailbox_;
  AwakeClock clock_;
  double last_report_ = 0;
  StopRequest stop_told_ = StopRequest::no;

  std::optional<message::Hello> hello_;  // until it is sent
  Scratch scratch_;
  const std::unique_ptr<OutputCommitter> committer_;  // null if the job is refused
  bool work_directory_hung_ = false;
  bool scratch_hung_ = false;
  double task_moved_at_ = 0;
  std::unique_ptr<TaskEnvironment> environment_;
  std::shared_ptr<PagePool> pages_;
  std::map<TaskId, std::shared_ptr<const StoredOutput>> held_;
  std::shared_ptr<const HeldOutputs> held_list_;  // null when held_ has changed
  std::vector<std::pair<AttemptId, std::shared_ptr<PartitionBuffer>>> awaited_;
  std::unique_ptr<AttemptQueue> attempts_;
  Exchange exchange_;

  enum class Closing { no, waiting, cleaning };
  Closing closing_ = Closing::no;
  double finished_at_ = 0;
  message::Finish finish_;
  std::optional<JobOutcome> outcome_;

  std::atomic<bool> stop_saving_{false};
  Executor files_;
};

}  // namespace mr::detail
