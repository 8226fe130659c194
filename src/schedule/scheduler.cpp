#include "schedule/scheduler.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace mr::detail {
namespace {

// How often a task may be lost through no error of its own: with its worker, or from a disk.
constexpr std::uint8_t max_losses = 8;
constexpr std::uint32_t max_scratch_failures = 2;

// When an attempt gets a backup.
constexpr double overdue_factor = 1.5;
constexpr double noise_seconds = 0.25;
// With no finished task to compare with, only standing still marks a straggler.
constexpr double stalled_seconds = 5;
// A slow sync is mostly a busy file system, which a second copy would only load more.
constexpr double sync_seconds = 30;
constexpr std::size_t most_attempts_at_once = 3;

// Input order, but with the largest first: a file that cannot be split must not start last.
std::vector<TaskId> starting_order(const Workload& workload) {
  const auto& bytes = workload.map_bytes;
  std::vector<TaskId> order(bytes.size() + workload.reduces);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.begin() + std::ssize(bytes),
                   [&](TaskId left, TaskId right) { return bytes[left] > bytes[right]; });
  return order;
}

}  // namespace

Scheduler::Scheduler(Workload workload, Watcher on_end)
    : on_end_(std::move(on_end)),
      max_attempts_(workload.attempts),
      backups_(workload.backups),
      wave_bytes_(workload.wave_bytes),
      tasks_(workload.map_bytes.size() + workload.reduces),
      workers_(workload.workers),
      collective_(workload.collective),
      wave_(workload.waves_before) {
  maps_.tally.total = workload.map_bytes.size();
  reduces_.tally.total = workload.reduces;
  maps_.waiting.set_locality(std::move(workload.locality));
  workload.earlier_results.resize(tasks_.size());
  for (const TaskId id : starting_order(workload)) {
    const EarlierResult earlier = workload.earlier_results[id];
    Task& task = tasks_[id];
    Phase& phase = phase_of(id);
    if (is_map(id)) task.bytes = workload.map_bytes[id];
    task.adoptable = earlier.kind == EarlierResult::Kind::output;
    task.reused = earlier.kind != EarlierResult::Kind::nothing;
    phase.tally.reused += task.reused ? 1 : 0;
    if (earlier.kind == EarlierResult::Kind::done) {
      task.done = true;
      ++phase.tally.done;
    } else if (earlier.node != none) {
      phase.waiting.push_for_node(id, earlier.node);
    } else if (task.adoptable) {
      phase.waiting.push_anywhere(id);
    } else {
      phase.waiting.push(id);
    }
  }
}

bool Scheduler::finished() const {
  const PhaseTally& last = reduces_.tally.total == 0 ? maps_.tally : reduces_.tally;
  return last.done == last.total;
}

std::optional<Assignment> Scheduler::live_attempt(AttemptId attempt) const {
  const auto found = attempts_.find(attempt);
  if (found == attempts_.end() || found->second.cancelled) return std::nullopt;
  return found->second;
}

AttemptRecord Scheduler::record_of(const Attempt& attempt, AttemptState state) const {
  return {attempt,
          state,
          attempt.backup,
          attempt.started.value_or(now_),
          attempt.computed.value_or(now_),
          tasks_[attempt.task].bytes};
}

void Scheduler::tell_of(const Attempt& attempt, AttemptState state) const {
  if (on_end_ && !attempt.adoption && (attempt.started || state == AttemptState::won))
    on_end_(record_of(attempt, state));
}

std::vector<AttemptRecord> Scheduler::running() const {
  std::vector<AttemptRecord> records;
  for (const auto& [id, attempt] : attempts_) {
    if (attempt.started && !attempt.cancelled)
      records.push_back(record_of(attempt, AttemptState::running));
  }
  return records;
}

void Scheduler::join(WorkerId worker, NodeId node) {
  Worker& joined = workers_[worker];
  if (joined.present) return;
  joined.present = true;
  joined.node = node;
  if (joined.retired) return;
  ++usable_workers_;
}

void Scheduler::lose(WorkerId worker) {
  collective_ = false;
  Worker& lost = workers_[worker];
  if (!lost.present) return;
  if (!lost.queue.empty()) {
    Attempt& running = attempts_.at(lost.queue.front());
    if (!running.cancelled && running.started) {
      ++phase_of(running.task).tally.failed;
      count_loss(running.task);
      cancel_and_requeue(running, AttemptState::failed);
    }
  }
  if (lost.usable()) withdraw(worker);
  lost.present = false;
  lost.queue.clear();
  std::erase_if(attempts_, [&](const auto& entry) { return entry.second.worker == worker; });
  if (in_wave()) abandon_wave();
}

// Takes all work and all map output away from a usable worker.
void Scheduler::withdraw(WorkerId worker) {
  --usable_workers_;
  for (auto& [id, attempt] : attempts_) {
    if (attempt.worker == worker) cancel_and_requeue(attempt);
  }
  for (TaskId map = 0; map < maps_.tally.total; ++map) {
    if (tasks_[map].holder == worker) undo_map(map);
  }
}

void Scheduler::undo_map(TaskId map) {
  Task& task = tasks_[map];
  commands_.emplace_back(command::DropOutput{{task.holder, task.held, map}});
  // A worker of the same node may still reach the file, or a saved copy may be whole.
  maps_.waiting.push_for_node(map, workers_[task.holder].node);
  --maps_.tally.done;
  map_output_bytes_ -= task.output_bytes;
  task.done = false;
  task.adoptable = true;
  task.holder = none;
  task.held = 0;
}

void Scheduler::lose_output(TaskId map, AttemptId attempt) {
  if (tasks_[map].holder == none || tasks_[map].held != attempt) return;
  undo_map(map);
  count_loss(map);
  // The reduces that missed it now have a reason to do better.
  for (TaskId reduce = static_cast<TaskId>(maps_.tally.total); reduce < tasks_.size(); ++reduce) {
    tasks_[reduce].losses = 0;
  }
}

void Scheduler::count_loss(TaskId task) {
  if (++tasks_[task].losses >= max_losses && !given_up_) {
    given_up_ = GiveUp{GiveUp::Reason::keeps_being_lost, task};
  }
}

Scheduler::Attempt& Scheduler::start_attempt(WorkerId worker, TaskId task) {
  const AttemptId id = ++last_attempt_;
  Attempt& attempt = attempts_[id] = Attempt{{worker, id, task}};
  attempt.awaits_wave = !is_map(task);
  attempt.backup = running_.contains(task);
  running_[task].push_back(id);
  workers_[worker].queue.push_back(id);
  note_start(worker);
  return attempt;
}

// A worker runs its queue in order, so the master knows when each attempt starts.
void Scheduler::note_start(WorkerId worker) {
  if (workers_[worker].queue.empty()) return;
  Attempt& first = attempts_.at(workers_[worker].queue.front());
  if (first.started || first.awaits_wave) return;
  first.started = now_;
  progress(worker);
}

void Scheduler::leave_queue(const Attempt& attempt) {
  std::erase(workers_[attempt.worker].queue, attempt.attempt);
  note_start(attempt.worker);
}

Scheduler::Attempt Scheduler::end_attempt(AttemptId id) {
  const Attempt attempt = attempts_.extract(id).mapped();
  leave_queue(attempt);
  return attempt;
}

// True if the task is left with no attempt.
bool Scheduler::stop_running(const Attempt& attempt) {
  const auto entry = running_.find(attempt.task);
  std::erase(entry->second, attempt.attempt);
  if (!entry->second.empty()) return false;
  running_.erase(entry);
  return true;
}

// The attempt keeps its place in the worker's queue until the worker says that it has ended.
void Scheduler::cancel(Attempt& attempt, AttemptState state) {
  tell_of(attempt, state);
  attempt.cancelled = true;
  commands_.emplace_back(command::Cancel{attempt});
}

void Scheduler::cancel_and_requeue(Attempt& attempt, AttemptState state) {
  if (attempt.cancelled) return;
  cancel(attempt, state);
  if (stop_running(attempt)) phase_of(attempt.task).waiting.push_retry(attempt.task, none);
}

void Scheduler::computed(AttemptId attempt) {
  const auto found = attempts_.find(attempt);
  if (found == attempts_.end()) return;
  found->second.computed = now_;
  leave_queue(found->second);
}

bool Scheduler::finish(AttemptId id, std::uint64_t output_bytes) {
  if (!attempts_.contains(id)) return false;
  const Attempt attempt = end_attempt(id);
  if (attempt.cancelled) return false;
  tell_of(attempt, AttemptState::won);

  const auto rivals = running_.extract(attempt.task);
  for (const AttemptId other : rivals.mapped()) {
    if (other == id) continue;
    Attempt& loser = attempts_.at(other);
    if (other < id) workers_[loser.worker].slow = true;
    cancel(loser);
  }

  Task& task = tasks_[attempt.task];
  Phase& phase = phase_of(attempt.task);
  Worker& worker = workers_[attempt.worker];
  task.done = true;
  ++phase.tally.done;
  // A backup has won in the moment that its rival used the last attempt.
  if (given_up_ && given_up_->task == attempt.task) given_up_.reset();
  if (!attempt.adoption) {
    ++phase.tally.run;
    phase.tally.reused -= std::exchange(task.reused, false) ? 1U : 0U;
    const double seconds = attempt.computed.value_or(now_) - attempt.started.value_or(now_);
    worker.slow =
        phase.durations.known() && seconds > 3 * phase.durations.expected(task.bytes) + 0.25;
    worker.scratch_failures = 0;
    phase.durations.record(seconds, task.bytes);
  }
  if (is_map(attempt.task) && reduces_.tally.total > 0) {
    task.holder = attempt.worker;
    task.held = id;
    task.output_bytes = output_bytes;
    map_output_bytes_ += output_bytes;
    commands_.emplace_back(command::HoldOutput{attempt});
  }
  return true;
}

void Scheduler::fail(AttemptId id, Cause cause) {
  if (!attempts_.contains(id)) return;
  const Attempt attempt = end_attempt(id);
  Worker& worker = workers_[attempt.worker];
  if (!attempt.cancelled) {
    Task& task = tasks_[attempt.task];
    Phase& phase = phase_of(attempt.task);
    const bool blameless =
        cause == Cause::cancelled || cause == Cause::input_lost || cause == Cause::not_found;
    tell_of(attempt, blameless ? AttemptState::cancelled : AttemptState::failed);
    if (!blameless) ++phase.tally.failed;
    if (cause == Cause::task || cause == Cause::crash) ++task.failures;
    if (cause == Cause::input_lost) count_loss(attempt.task);
    if (attempt.adoption) task.adoptable = false;
    if (stop_running(attempt))
      phase.waiting.push_retry(attempt.task, blameless ? none : attempt.worker);
    if (task.failures >= max_attempts_ && !given_up_) {
      given_up_ = GiveUp{GiveUp::Reason::attempts_used, attempt.task};
    }
  }
  const bool broken = cause == Cause::scratch && ++worker.scratch_failures >= max_scratch_failures;
  if (broken || cause == Cause::crash) retire(attempt.worker);
}

void Scheduler::retire(WorkerId worker) {
  if (workers_[worker].usable()) withdraw(worker);
  workers_[worker].retired = true;
}

void Scheduler::wave_done(WorkerId worker, std::uint32_t wave,
                          std::span<const std::uint64_t> bytes) {
  if (wave != wave_ || wave_waiting_.erase(worker) == 0) return;
  const auto [first, last] = wave_attempts_.equal_range(worker);
  std::size_t index = 0;
  for (auto entry = first; entry != last; ++entry, ++index) {
    const auto found = attempts_.find(entry->second);
    if (found == attempts_.end()) continue;
    found->second.awaits_wave = false;
    if (index < bytes.size()) tasks_[found->second.task].bytes = bytes[index];
  }
  wave_attempts_.erase(first, last);
  note_start(worker);
}

void Scheduler::wave_stalled() {
  collective_ = false;
  for (const auto& [worker, id] : wave_attempts_) {
    if (const auto attempt = live_attempt(id)) count_loss(attempt->task);
  }
  abandon_wave();
}

void Scheduler::abandon_wave() {
  for (const auto& [worker, id] : wave_attempts_) {
    if (const auto found = attempts_.find(id); found != attempts_.end()) {
      cancel_and_requeue(found->second);
    }
  }
  commands_.emplace_back(command::AbandonWave{{wave_waiting_.begin(), wave_waiting_.end()}});
  wave_waiting_.clear();
  wave_attempts_.clear();
}

void Scheduler::halt() {
  halted_ = true;
  for (auto& [id, attempt] : attempts_) cancel_and_requeue(attempt);
}

std::vector<Command> Scheduler::advance() {
  if (!halted_ && !given_up_ && !finished()) {
    if (usable_workers_ == 0) {
      given_up_ = GiveUp{GiveUp::Reason::no_workers};
    } else if (maps_.tally.done < maps_.tally.total) {
      dispatch_maps();
    } else if (!in_wave()) {
      dispatch_reduces();
    }
  }
  return std::exchange(commands_, {});
}

// Nothing is queued behind a slow worker's task, or behind a cancelled one that may be stuck.
bool Scheduler::has_room(const Worker& worker, std::size_t queued) const {
  if (!worker.usable() || worker.queue.size() > queued) return false;
  return worker.queue.empty() || (!worker.slow && !attempts_.at(worker.queue.front()).cancelled);
}

void Scheduler::start_map(WorkerId worker, TaskId task) {
  Attempt& attempt = start_attempt(worker, task);
  attempt.adoption = tasks_[task].adoptable;
  if (attempt.adoption) {
    commands_.emplace_back(command::AdoptMap{attempt});
  } else {
    commands_.emplace_back(command::RunMap{attempt});
  }
}

// With few tasks left, a node that holds one is likely to be free for it within a task's time.
bool Scheduler::may_read_from_afar(const Worker& worker, std::size_t queued) const {
  if (maps_.waiting.size() > (queued + 1) * usable_workers_) return true;
  const double patience =
      maps_.durations.known() ? std::clamp(1.5 * maps_.durations.expected(0), 0.25, 5.0) : 1;
  return queued == 0 && worker.starved_since && now_ - *worker.starved_since > patience;
}

void Scheduler::dispatch_maps() {
  // A worker that is stuck in a cancelled attempt cannot be waited for.
  std::map<NodeId, std::size_t> free_on_node;
  for (const Worker& worker : workers_) {
    if (is_available(worker)) ++free_on_node[worker.node];
  }
  const bool only_worker = lacks_choice();
  TaskQueue& waiting = maps_.waiting;
  waiting.release_nodes([&](NodeId node) { return free_on_node.contains(node); });

  // Idle workers first. A second task hides the round trip to the master, but near the end it
  // would keep work from a worker that gets free sooner.
  for (const std::size_t queued : {0U, 1U}) {
    for (WorkerId id = 0; id < workers_.size() && waiting.size() > queued * usable_workers_; ++id) {
      Worker& worker = workers_[id];
      if (!has_room(worker, queued)) continue;
      const auto task =
          waiting.take(id, worker.node, only_worker, may_read_from_afar(worker, queued));
      if (task && locality().is_home(*task, worker.node)) {
        worker.starved_since.reset();
      } else if (queued == 0 && !worker.starved_since) {
        worker.starved_since = now_;
      }
      if (task) start_map(id, *task);
    }
  }
  for (const auto& [worker, task] : choose_backups(maps_)) start_map(worker, task);
}

bool Scheduler::is_available(const Worker& worker) const {
  if (!worker.usable()) return false;
  if (worker.queue.empty()) return true;
  const Attempt& first = attempts_.at(worker.queue.front());
  return !first.cancelled || now_ - worker.last_progress < 1;
}

// Whether a retry has to go back to the worker that it failed on: any other may be stuck.
bool Scheduler::lacks_choice() const {
  std::size_t able = 0;
  for (const Worker& worker : workers_) {
    if (!is_available(worker)) continue;
    if ((worker.queue.empty() || !is_overdue(attempts_.at(worker.queue.front()))) && ++able > 1)
      return false;
  }
  return true;
}

// How many partitions a worker gets in one wave.
std::size_t Scheduler::wave_batch() const {
  constexpr std::size_t most = 64;
  constexpr std::size_t most_segments = 100'000;  // each takes memory at the receiver
  const std::uint64_t partition_bytes = map_output_bytes_ / reduces_.tally.total + 1;
  return std::max<std::size_t>(
      1, std::min({most, wave_bytes_ / partition_bytes, most_segments / maps_.tally.total,
                   reduces_.waiting.size() / (4 * usable_workers_)}));
}

void Scheduler::dispatch_reduces() {
  command::StartWave wave{.wave = wave_ + 1, .collective = collective_};
  const auto assign = [&](WorkerId worker, TaskId task) {
    wave.reduces.push_back(start_attempt(worker, task));
    wave_attempts_.emplace(worker, wave.reduces.back().attempt);
  };
  const bool only_worker = lacks_choice();

  // A busy worker receives its next partitions while it reduces.
  TaskQueue& waiting = reduces_.waiting;
  const std::size_t batch = wave_batch();
  for (const std::size_t queued : {std::size_t{0}, (batch + 1) / 2}) {
    const std::size_t reserved = queued == 0 ? 0 : usable_workers_ - 1;
    for (WorkerId id = 0; id < workers_.size() && waiting.size() > reserved; ++id) {
      if (!has_room(workers_[id], queued) || wave_attempts_.contains(id)) continue;
      for (std::size_t taken = 0; taken < (workers_[id].slow ? 1 : batch); ++taken) {
        if (const auto task = waiting.take(id, none, only_worker)) assign(id, *task);
      }
    }
  }
  for (const auto& [worker, task] : choose_backups(reduces_)) assign(worker, task);
  if (wave.reduces.empty()) return;

  ++wave_;
  for (WorkerId id = 0; id < workers_.size(); ++id) {
    if (workers_[id].present) wave.members.push_back(id);
  }
  wave_waiting_ = {wave.members.begin(), wave.members.end()};
  commands_.emplace_back(std::move(wave));
}

bool Scheduler::is_overdue(const Attempt& attempt) const {
  const Worker& worker = workers_[attempt.worker];
  const TaskDurations& durations = phase_of(attempt.task).durations;
  const double expected = durations.expected(tasks_[attempt.task].bytes);
  if (attempt.computed) return now_ - *attempt.computed > sync_seconds + expected;
  if (!attempt.started) {
    const Attempt& first = attempts_.at(worker.queue.front());
    return first.started && is_overdue(first);
  }
  if (!durations.known() || attempt.adoption) return now_ - worker.last_progress > stalled_seconds;
  return worker.slow || now_ - *attempt.started > overdue_factor * expected + noise_seconds;
}

// Second attempts at tasks that are taking too long, once no task waits for a first.
std::vector<std::pair<WorkerId, TaskId>> Scheduler::choose_backups(Phase& phase) {
  std::vector<std::pair<WorkerId, TaskId>> backups;
  if (!backups_ || phase.waiting.size() > 0) return backups;

  std::deque<WorkerId> idle;  // the slow ones last
  for (WorkerId id = 0; id < workers_.size(); ++id) {
    if (!has_room(workers_[id], 0)) continue;
    idle.insert(workers_[id].slow ? idle.end() : idle.begin(), id);
  }
  for (const auto& [task, attempts] : running_) {
    if (idle.empty()) break;
    if (&phase_of(task) != &phase || attempts.size() >= most_attempts_at_once) continue;
    const bool straggles = std::all_of(attempts.begin(), attempts.end(), [&](AttemptId id) {
      const Attempt& attempt = attempts_.at(id);
      return attempt.worker != idle.front() && is_overdue(attempt);
    });
    if (!straggles) continue;
    backups.emplace_back(idle.front(), task);
    idle.pop_front();
    ++phase.tally.backups;
  }
  return backups;
}

}  // namespace mr::detail
