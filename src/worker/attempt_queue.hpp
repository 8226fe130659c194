#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "base/executor.hpp"
#include "base/shared.hpp"
#include "base/stall_watch.hpp"
#include "job/messages.hpp"
#include "mr/options.hpp"
#include "output/output_committer.hpp"
#include "shuffle/fetch_buffer.hpp"
#include "task/child_process.hpp"
#include "task/task_executor.hpp"

namespace mr::detail {

// A worker's queue of attempts. One thread runs user code, and another syncs what it wrote, so
// the next task starts meanwhile. Main thread only.
class AttemptQueue {
 public:
  using Send = std::function<void(const ToMaster&)>;
  AttemptQueue(const TaskEnvironment& environment, const Options& options,
               OutputCommitter& committer, Mailbox& mailbox, Send send);

  // A reduce has an input, and waits for release().
  void add(TaskOrder order, std::shared_ptr<FetchBuffer> input = nullptr);
  void release(const FetchBuffer& input);
  void cancel(AttemptId attempt);
  void cancel_all();
  // Frees what the maps have used, once the running task is over.
  void end_maps();
  void poll();

  // Whether any reduce still waits for this input.
  bool awaits(const FetchBuffer& input) const;
  // Since the last call.
  bool take_moved();
  // For how long the task has waited for one read of scratch. Call it often.
  double seconds_in_read(double now) {
    const std::uint64_t reads = watch_->probe.reads;
    return reads_.still_for(reads, reads % 2 == 0 || !running_, now);
  }
  bool crashed() const { return !isolates_tasks(options_) && watch_->crash != 0; }
  bool idle() { return tasks_.idle() && syncs_.idle(); }

 private:
  struct Attempt {
    TaskOrder order;
    std::shared_ptr<FetchBuffer> input;
    bool ready = false;
    bool cancelled = false;
    AttemptOutcome outcome;
  };
  using AttemptPointer = std::shared_ptr<Attempt>;

  void start_next();
  void on_computed(const AttemptPointer& attempt);
  void report(const AttemptPointer& attempt);
  void discard(const Attempt& attempt);

  // On the task's thread, or the one that syncs.
  void run(Attempt& attempt);
  AttemptOutcome compute(Attempt& attempt, TaskExecutor& executor);
  AttemptOutcome compute_in_child(Attempt& attempt);
  AttemptOutcome adopt(Attempt& attempt);
  void sync(Attempt& attempt) const;

  const TaskEnvironment& environment_;
  const Options& options_;
  OutputCommitter& committer_;
  Mailbox& mailbox_;
  Send send_;
  Shared<TaskWatch> watch_;
  TaskExecutor executor_;

  std::deque<AttemptPointer> queue_;
  AttemptPointer running_;
  std::map<AttemptId, AttemptPointer> computed_;  // whose files are being synced
  StallWatch reads_;
  std::uint64_t mark_ = 0;
  Executor tasks_;
  Executor syncs_;
};

}  // namespace mr::detail
