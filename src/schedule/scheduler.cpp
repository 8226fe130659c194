#include "schedule/scheduler.hpp"

#include <algorithm>
#include <cmath>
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

// An event concerns one worker. What needs a look at all of them, such as a backup, is done in a
// sweep, and the more workers there are, the rarer that is.
constexpr double sweep_seconds_for_a_worker = 10e-6;
constexpr std::size_t always_swept = 64;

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
      fetch_bytes_(workload.fetch_bytes),
      tasks_(workload.map_bytes.size() + workload.reduces),
      shuffle_(workload.topology ? std::move(*workload.topology) : Topology::flat(workload.workers),
               workload.collective),
      waiting_reduces_(static_cast<TaskId>(workload.map_bytes.size()), workload.reduces,
                       shuffle_.topology()),
      workers_(workload.workers) {
  maps_.tally.total = workload.map_bytes.size();
  reduces_.tally.total = workload.reduces;
  waiting_maps_.set_locality(std::move(workload.locality));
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
    } else if (!is_map(id)) {
      waiting_reduces_.push(id);
    } else if (earlier.node != none) {
      waiting_maps_.push_for_node(id, earlier.node);
    } else if (task.adoptable) {
      waiting_maps_.push_anywhere(id);
    } else {
      waiting_maps_.push(id);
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
  if (in_epoch_) commands_.emplace_back(command::AnnounceShuffle{worker});
  if (joined.retired) return;
  ++usable_workers_;
  touched_.push_back(worker);
}

void Scheduler::set_moving(WorkerId worker, bool moving) {
  workers_[worker].last_progress = last_progress(workers_[worker]);
  workers_[worker].moving = moving;
}

void Scheduler::lose(WorkerId worker) {
  shuffle_.break_column_of(worker);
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
  // Another worker of its site can read its map outputs as well as it could.
  const auto& site = shuffle_.topology().sites[shuffle_.topology().site_of[worker]];
  const auto heir = std::find_if(site.rbegin(), site.rend(), [&](WorkerId other) {
    return other != worker && workers_[other].usable();
  });
  for (const TaskId map : lost.held) {
    if (heir == site.rend() || tasks_[map].holder != worker) continue;
    tasks_[map].holder = *heir;
    workers_[*heir].held.push_back(map);
  }
  if (lost.usable()) withdraw(worker);
  end_epoch();
  for (const AttemptId id : std::exchange(lost.attempts, {})) attempts_.erase(id);
  lost.present = lost.moving = false;
  lost.queue.clear();
}

// Takes all work and all map output away from a usable worker.
void Scheduler::withdraw(WorkerId worker) {
  --usable_workers_;
  for (const AttemptId id : workers_[worker].attempts) cancel_and_requeue(attempts_.at(id));
  for (const TaskId map : std::exchange(workers_[worker].held, {})) {
    if (tasks_[map].holder == worker) undo_map(map);
  }
  end_epoch();
}

// The fetches that are under way may never finish. Reduces that have their input run on.
void Scheduler::end_epoch() {
  if (!std::exchange(in_epoch_, false)) return;
  std::erase_if(commands_, [](const Command& each) {
    return std::holds_alternative<command::AnnounceShuffle>(each);
  });
  for (auto& [id, attempt] : attempts_) {
    if (attempt.fetching) cancel_and_requeue(attempt);
  }
}

void Scheduler::begin_epoch() {
  const Topology& topology = shuffle_.topology();
  std::vector<bool> site_has_outputs(topology.sites.size());
  for (TaskId map = 0; map < maps_.tally.total; ++map)
    site_has_outputs[topology.site_of[tasks_[map].holder]] = true;
  shuffle_.begin_epoch(site_has_outputs,
                       [&](WorkerId worker) { return workers_[worker].usable(); });
  commands_.emplace_back(command::AnnounceShuffle{});
  in_epoch_ = true;
  slow_disks_ = SlowDiskFinder(now_);
  next_sweep_ = 0;
}

void Scheduler::undo_map(TaskId map, bool adoptable) {
  Task& task = tasks_[map];
  end_epoch();
  // A worker of the same node may still reach the file, or a saved copy may be whole.
  adoptable ? waiting_maps_.push_for_node(map, workers_[task.holder].node)
            : waiting_maps_.push_anywhere(map);
  --maps_.tally.done;
  map_output_bytes_ -= task.output_bytes;
  task.done = false;
  task.adoptable = adoptable;
  task.holder = none;
  task.held = 0;
}

void Scheduler::lose_output(TaskId map, AttemptId attempt) {
  if (tasks_[map].holder == none || tasks_[map].held != attempt) return;
  undo_map(map);
  count_loss(map);
  // The reduces that missed it now have a reason to do better.
  for (const TaskId reduce : std::exchange(lossy_reduces_, {})) tasks_[reduce].losses = 0;
}

void Scheduler::count_loss(TaskId task) {
  if (!is_map(task)) lossy_reduces_.push_back(task);
  if (++tasks_[task].losses >= max_losses && !given_up_) {
    given_up_ = GiveUp{GiveUp::Reason::keeps_being_lost, task};
  }
}

Scheduler::Attempt& Scheduler::start_attempt(WorkerId worker, TaskId task) {
  const AttemptId id = ++last_attempt_;
  Attempt& attempt = attempts_[id] = Attempt{{worker, id, task}};
  attempt.fetching = !is_map(task);
  fetching_ += attempt.fetching ? 1U : 0U;
  workers_[worker].attempts.push_back(id);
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
  if (first.started || first.fetching) return;
  first.started = now_;
  workers_[worker].last_progress = now_;
}

void Scheduler::leave_queue(const Attempt& attempt) {
  std::erase(workers_[attempt.worker].queue, attempt.attempt);
  note_start(attempt.worker);
  touched_.push_back(attempt.worker);
}

void Scheduler::stop_fetching(Attempt& attempt) {
  fetching_ -= std::exchange(attempt.fetching, false) ? 1U : 0U;
}

Scheduler::Attempt Scheduler::end_attempt(AttemptId id) {
  Attempt attempt = attempts_.extract(id).mapped();
  stop_fetching(attempt);
  std::erase(workers_[attempt.worker].attempts, id);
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
  stop_fetching(attempt);
  commands_.emplace_back(command::Cancel{attempt});
}

void Scheduler::cancel_and_requeue(Attempt& attempt, AttemptState state) {
  if (attempt.cancelled) return;
  cancel(attempt, state);
  if (stop_running(attempt)) requeue(attempt.task, none);
}

void Scheduler::requeue(TaskId task, WorkerId avoid) {
  is_map(task) ? waiting_maps_.push_retry(task, avoid) : waiting_reduces_.push(task, avoid);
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
    worker.held.push_back(attempt.task);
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
    if (stop_running(attempt)) requeue(attempt.task, blameless ? none : attempt.worker);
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

void Scheduler::pass_over(WorkerId worker) {
  for (const TaskId map : workers_[worker].held) {
    if (tasks_[map].holder == worker) undo_map(map, false);
  }
  retire(worker);
}

void Scheduler::fetched(AttemptId first, std::span<const std::uint64_t> bytes) {
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const auto found = attempts_.find(first + index);
    if (found == attempts_.end()) continue;
    stop_fetching(found->second);
    tasks_[found->second.task].bytes = bytes[index];
    note_start(found->second.worker);
    touched_.push_back(found->second.worker);
  }
}

bool Scheduler::served(WorkerId worker, std::uint64_t bytes, double seconds) {
  const Topology& topology = shuffle_.topology();
  const auto rate =
      in_epoch_ ? slow_disks_.note(topology.site_of[worker], bytes, seconds, now_) : std::nullopt;
  const auto& site = topology.sites[topology.site_of[worker]];
  if (!rate || usable_workers_ < site.size() + (workers_.size() + 1) / 2) return false;
  double maps = 0;
  double held = 0;
  for (const WorkerId id : site) {
    for (const TaskId map : workers_[id].held) {
      maps += tasks_[map].holder == id ? 1 : 0;
      held += tasks_[map].holder == id ? static_cast<double>(tasks_[map].output_bytes) : 0;
    }
  }
  const double share_left = static_cast<double>(waiting_reduces_.size() + fetching_) /
                            static_cast<double>(reduces_.tally.total);
  const double to_serve = held * share_left / *rate / static_cast<double>(topology.columns.size());
  const double to_redo = std::ceil(maps / static_cast<double>(usable_workers_ - site.size())) *
                         maps_.durations.expected(0);
  // Of maps that were all adopted, nothing is known.
  if (!maps_.durations.known() || to_serve < 2 * to_redo + 2) return false;
  for (const WorkerId id : site) pass_over(id);
  return true;
}

void Scheduler::break_column_of(WorkerId worker) {
  if (!shuffle_.columns()[shuffle_.topology().column_of[worker]].collective) return;
  shuffle_.break_column_of(worker);
  end_epoch();
}

void Scheduler::shuffle_stalled() {
  shuffle_.break_all_columns();
  for (const auto& [id, attempt] : attempts_) {
    if (attempt.fetching) count_loss(attempt.task);
  }
  end_epoch();
}

void Scheduler::halt() {
  halted_ = true;
  for (auto& [id, attempt] : attempts_) cancel_and_requeue(attempt);
}

std::vector<Command> Scheduler::advance() {
  if (!halted_ && !given_up_ && !finished()) {
    if (usable_workers_ == 0) {
      given_up_ = GiveUp{GiveUp::Reason::no_workers};
    } else {
      dispatch();
    }
  }
  touched_.clear();
  return std::exchange(commands_, {});
}

void Scheduler::dispatch() {
  const bool mapping = maps_.tally.done < maps_.tally.total;
  if (!mapping && !in_epoch_) begin_epoch();
  const bool all = now_ >= next_sweep_ || workers_.size() <= always_swept;
  if (all) {
    next_sweep_ = now_ + sweep_seconds_for_a_worker * static_cast<double>(workers_.size());
    // Column by column, so that neighbouring maps go to different nodes. With sorted keys their
    // outputs are all fetched at the same time.
    touched_.clear();
    for (const auto& column : shuffle_.topology().columns)
      touched_.insert(touched_.end(), column.begin(), column.end());
  }
  mapping ? dispatch_maps(touched_, all) : dispatch_reduces(touched_, all);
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
  if (waiting_maps_.size() > (queued + 1) * usable_workers_) return true;
  const double patience =
      maps_.durations.known() ? std::clamp(1.5 * maps_.durations.expected(0), 0.25, 5.0) : 1;
  return queued == 0 && worker.starved_since && now_ - *worker.starved_since > patience;
}

void Scheduler::dispatch_maps(std::span<const WorkerId> workers, bool all) {
  TaskQueue& waiting = waiting_maps_;
  if (all && waiting.has_tasks_for_nodes()) {
    // A worker that is stuck in a cancelled attempt cannot be waited for.
    std::set<NodeId> available;
    for (const Worker& worker : workers_) {
      if (is_available(worker)) available.insert(worker.node);
    }
    waiting.release_nodes([&](NodeId node) { return available.contains(node); });
  }
  const bool only_worker = all && lacks_choice();
  // Idle workers first. A second task hides the round trip to the master, but near the end it
  // would keep work from a worker that gets free sooner.
  for (const std::size_t queued : {0U, 1U}) {
    for (const WorkerId id : workers) {
      if (waiting.size() <= queued * usable_workers_) break;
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
  if (!all || waiting.size() > 0) return;
  for (const auto& [worker, task] : choose_backups(maps_)) start_map(worker, task);
}

bool Scheduler::is_available(const Worker& worker) const {
  if (!worker.usable()) return false;
  if (worker.queue.empty()) return true;
  const Attempt& first = attempts_.at(worker.queue.front());
  return !first.cancelled || now_ - last_progress(worker) < 1;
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

void Scheduler::start_reduces(WorkerId worker, PartitionQueue::Batch batch) {
  commands_.emplace_back(
      command::RunReduces{{worker, last_attempt_ + 1, batch.first}, batch.count});
  for (TaskId task = batch.first; task < batch.first + batch.count; ++task)
    start_attempt(worker, task);
}

void Scheduler::dispatch_reduces(std::span<const WorkerId> workers, bool all) {
  PartitionQueue& waiting = waiting_reduces_;
  const bool only_worker = all && lacks_choice();
  const std::uint32_t most =
      partitions_in_a_fetch({.maps = maps_.tally.total,
                             .partition_bytes = map_output_bytes_ / reduces_.tally.total + 1,
                             .memory = fetch_bytes_,
                             .sites = shuffle_.topology().sites.size(),
                             .share = waiting.size() / usable_workers_});
  // Idle workers first. A busy one fetches its next partitions while it reduces, except near the
  // end.
  for (const std::size_t queued : {0U, (most + 1) / 2}) {
    for (const WorkerId id : workers) {
      const Worker& worker = workers_[id];
      if (waiting.size() <= (queued == 0 ? 0 : usable_workers_ - 1)) break;
      if (!has_room(worker, queued) ||
          (!worker.queue.empty() && attempts_.at(worker.queue.back()).fetching))
        continue;
      if (const auto batch = waiting.take(id, shuffle_.topology().column_of[id],
                                          worker.slow ? 1 : most, only_worker))
        start_reduces(id, *batch);
    }
  }
  if (!all || waiting.size() > 0) return;
  for (const auto& [worker, task] : choose_backups(reduces_)) start_reduces(worker, {task, 1});
}

bool Scheduler::is_overdue(const Attempt& attempt) const {
  const Worker& worker = workers_[attempt.worker];
  const TaskDurations& durations = phase_of(attempt.task).durations;
  const double expected = durations.expected(tasks_[attempt.task].bytes);
  if (attempt.computed) return now_ - *attempt.computed > sync_seconds + expected;
  if (!attempt.started) {
    const Attempt& first = attempts_.at(worker.queue.front());
    return first.started ? is_overdue(first) : worker.slow;
  }
  if (!durations.known() || attempt.adoption) return now_ - last_progress(worker) > stalled_seconds;
  return worker.slow || now_ - *attempt.started > overdue_factor * expected + noise_seconds;
}

// Second attempts at tasks that are taking too long, once no task waits for a first.
std::vector<std::pair<WorkerId, TaskId>> Scheduler::choose_backups(Phase& phase) {
  std::vector<std::pair<WorkerId, TaskId>> backups;
  if (!backups_) return backups;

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
