#include "worker/attempt_queue.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "task/child_services.hpp"
#include "task/failure_report.hpp"

namespace mr::detail {

AttemptQueue::AttemptQueue(const TaskEnvironment& environment, const Options& options,
                           OutputCommitter& committer, Mailbox& mailbox, Send send)
    : environment_(environment),
      options_(options),
      committer_(committer),
      mailbox_(mailbox),
      send_(std::move(send)),
      executor_(environment),
      tasks_(options.local),
      syncs_(options.local) {}

void AttemptQueue::add(TaskOrder order, std::shared_ptr<FetchBuffer> input) {
  const bool ready = input == nullptr;
  queue_.push_back(std::make_shared<Attempt>(Attempt{std::move(order), std::move(input), ready}));
}

void AttemptQueue::release(const FetchBuffer& input) {
  for (const auto& queued : queue_) queued->ready |= queued->input.get() == &input;
}

bool AttemptQueue::awaits(const FetchBuffer& input) const {
  return std::ranges::any_of(queue_,
                             [&](const auto& queued) { return queued->input.get() == &input; });
}

void AttemptQueue::cancel(AttemptId attempt) {
  if (running_ && running_->order.attempt == attempt) {
    running_->cancelled = true;
    watch_->probe.cancelled = true;
  } else if (const auto found = computed_.find(attempt); found != computed_.end()) {
    const AttemptPointer loser = computed_.extract(found).mapped();
    loser->cancelled = true;
    syncs_.run([this, loser] { discard(*loser); });
  } else if (std::erase_if(queue_,
                           [&](const auto& each) { return each->order.attempt == attempt; })) {
    send_(TaskFailure{attempt, Cause::cancelled});
  }
}

void AttemptQueue::cancel_all() {
  queue_.clear();
  if (running_) cancel(running_->order.attempt);
  // The master may have accepted these, so their files stay.
  for (const auto& [id, attempt] : computed_) attempt->cancelled = true;
  computed_.clear();
  // A network file system cannot remove a file that is open.
  end_maps();
}

void AttemptQueue::end_maps() {
  tasks_.run([this] { executor_.end_maps(); });
}

bool AttemptQueue::take_moved() {
  const std::uint64_t now = watch_->probe.mark();
  return std::exchange(mark_, now) != now;
}

void AttemptQueue::poll() {
  if (crashed() && !watch_->crash_seen) {
    TaskFailure failure =
        failure_from_crash(environment_, running_->order, *watch_, describe_crash(watch_->crash));
    failure.cause = Cause::crash;
    send_(failure);
    watch_->crash_seen = true;
  }
  if (!running_ && !queue_.empty() && queue_.front()->ready) start_next();
}

void AttemptQueue::start_next() {
  running_ = std::move(queue_.front());
  queue_.pop_front();
  watch_->crash = 0;
  watch_->probe.reads = 0;  // a child may have been killed in one
  watch_->probe.cancelled = false;
  watch_->probe.enter(Step::engine);
  tasks_.run([this, attempt = running_] {
    run(*attempt);
    mailbox_.post([this, attempt] { on_computed(attempt); });
  });
}

void AttemptQueue::on_computed(const AttemptPointer& attempt) {
  running_.reset();
  const auto* result = std::get_if<TaskResult>(&attempt->outcome);
  if (attempt->cancelled) {
    syncs_.run([this, attempt] { discard(*attempt); });
    return send_(TaskFailure{attempt->order.attempt, Cause::cancelled});
  }
  computed_[attempt->order.attempt] = attempt;
  if (result == nullptr || result->files.empty()) return report(attempt);
  send_(message::Computed{attempt->order.attempt});
  syncs_.run([this, attempt] {
    sync(*attempt);
    mailbox_.post([this, attempt] { report(attempt); });
  });
}

void AttemptQueue::report(const AttemptPointer& attempt) {
  if (attempt->cancelled) return send_(TaskFailure{attempt->order.attempt, Cause::cancelled});
  std::visit([&](const auto& outcome) { send_(outcome); }, attempt->outcome);
  computed_.erase(attempt->order.attempt);
}

void AttemptQueue::discard(const Attempt& attempt) {
  const auto* result = std::get_if<TaskResult>(&attempt.outcome);
  if (result == nullptr || result->adopted) return;
  for (const OutputFile& file : result->files)
    committer_.abort(join(environment_.plan.work_directory, file.staged));
}

void AttemptQueue::run(Attempt& attempt) {
  const bool maps = !attempt.input && attempt.order.adopt.empty();
  try {
    if (maps) executor_.open_output(attempt.order);
    if (!attempt.order.adopt.empty()) {
      attempt.outcome = adopt(attempt);
    } else if (isolates_tasks(options_)) {
      attempt.outcome = compute_in_child(attempt);
    } else {
      const WatchedThread watched(*watch_, [&] {
        if (!options_.local) return;
        // This is the main thread, so no other is left to tell of it.
        alarm(5);
        const auto failure =
            failure_from_crash(environment_, attempt.order, *watch_, describe_crash(watch_->crash));
        print_lines(environment_.job.name, task_name(attempt.order.task, environment_.plan.maps) +
                                               " failed: " + failure.message);
        _exit(static_cast<int>(Status::failed));
      });
      attempt.outcome = compute(attempt, executor_);
    }
  } catch (...) {
    attempt.outcome = failure_from_exception(environment_, attempt.order, watch_->probe);
  }
  const auto* result = std::get_if<TaskResult>(&attempt.outcome);
  if (maps) executor_.end_output(result != nullptr ? result->output : Location{});
  attempt.input.reset();
}

AttemptOutcome AttemptQueue::compute(Attempt& attempt, TaskExecutor& executor) {
  try {
    committer_.begin_attempt();
    if (attempt.input)
      return executor.reduce(
          attempt.order, attempt.input->take_segments(attempt.order.task - environment_.plan.maps),
          watch_->probe);
    read_tally() = {};
    TaskResult result = executor.map(attempt.order, watch_->probe);
    result.read = read_tally();
    return result;
  } catch (...) {
    watch_->probe.enter(Step::engine);
    return failure_from_exception(environment_, attempt.order, watch_->probe);
  }
}

AttemptOutcome AttemptQueue::compute_in_child(Attempt& attempt) {
  executor_.preload(attempt.order);
  const ChildServices services;
  const ChildEnd end = run_in_child(*watch_, options_.task_timeout, [&] {
    services.use_in_child();
    return to_bytes(compute(attempt, executor_));
  });
  if (end.answer) return from_bytes<AttemptOutcome>(*end.answer);
  return failure_from_crash(environment_, attempt.order, *watch_, end.otherwise);
}

AttemptOutcome AttemptQueue::adopt(Attempt& attempt) {
  const TaskOrder& order = attempt.order;
  for (std::uint32_t index = 0; index < order.adopt.size(); ++index) {
    try {
      ReadCache cache;
      cache.files = FileCache(&watch_->probe.reads);
      OutputIndex({order.task, order.attempt}, order.adopt[index], cache).verify(watch_->probe);
      return TaskResult{.attempt = order.attempt, .output = order.adopt[index], .adopted = index};
    } catch (const LostData&) {
      continue;
    }
  }
  return TaskFailure{order.attempt, Cause::not_found};
}

void AttemptQueue::sync(Attempt& attempt) const {
  try {
    for (const OutputFile& file : std::get<TaskResult>(attempt.outcome).files)
      committer_.stage(join(environment_.plan.work_directory, file.staged));
  } catch (...) {
    attempt.outcome = failure_from_exception(environment_, attempt.order, Probe{});
  }
}

}  // namespace mr::detail
