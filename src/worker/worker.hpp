#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "job/stage_context.hpp"
#include "rpc/session.hpp"
#include "shuffle/shuffle.hpp"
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
  // Whether news is likely within moments.
  bool is_expecting() const { return shuffle_ && shuffle_->is_expecting(now_); }
  // Set once the launch is over for this worker.
  const std::optional<JobOutcome>& outcome() const { return outcome_; }

  // The rest is for after that.
  // While a thread is still at work, destruction waits for it; after a crash, for ever.
  bool idle();
  bool crashed() const { return attempts_ && attempts_->crashed(); }
  void remove_scratch();

 private:
  void send(const ToMaster& message) { session_.send(std::array{Rank{0}}, message, conversation_); }
  // Answers rank 0's calls of this kind, on a thread of their own.
  template <class Request>
  void serve(auto answer);
  void greet(const ScratchRoot& root);

  void handle(LaunchPlan& plan);
  void handle(const message::CleanScratch& sweep);
  void handle(TaskOrder& order) { attempts_->add(std::move(order)); }
  void handle(const command::Cancel& cancel);
  void handle(SiteOutputs& outputs) { site_outputs_ = std::move(outputs); }
  void handle(ColumnPlan& plan);
  void handle(const message::Reduces& order);
  void handle(const message::Save& save);
  void handle(const message::DropAllWork& dismiss);
  void handle(message::Finish& finish);

  void on_shuffle_report(const ToMaster& report);
  void drop_fetches();
  void report_progress(double now);
  void watch_scratch(double now);
  bool may_wait_for_scratch(double now);
  void wind_up(double now);

  const JobSpec job_;
  const Options options_;
  const WorkerId id_;
  Session& session_;
  const std::uint64_t conversation_;
  std::vector<ToWorker> received_;
  std::vector<std::tuple<WorkerId, ShuffleSignal, Bulk>> signals_;
  RpcService service_;
  std::shared_ptr<Mailbox> mailbox_;
  AwakeClock clock_;
  double now_ = 0;
  double last_report_ = 0;
  double last_shuffle_report_ = 0;
  bool told_moving_ = false;
  StopRequest stop_told_ = StopRequest::no;

  std::optional<message::Hello> hello_;  // until it is sent
  Scratch scratch_;
  const std::unique_ptr<OutputCommitter> committer_;  // null if the job is refused
  bool work_directory_hung_ = false;
  bool scratch_hung_ = false;
  double task_moved_at_ = 0;
  std::unique_ptr<TaskEnvironment> environment_;
  SiteOutputs site_outputs_;
  std::map<AttemptId, std::shared_ptr<FetchBuffer>> fetches_;  // by their first attempts
  std::unique_ptr<AttemptQueue> attempts_;
  std::unique_ptr<Shuffle> shuffle_;

  enum class Closing { no, waiting, cleaning };
  Closing closing_ = Closing::no;
  double finished_at_ = 0;
  message::Finish finish_;
  std::optional<JobOutcome> outcome_;

  std::atomic<bool> stop_saving_{false};
  Executor files_;
  Executor requests_{false};
};

}  // namespace mr::detail
