// The master's decisions, as a state machine with no MPI, files or clock: events go in through
// the calls below, and commands come out of advance(). Its state is O(M + R + workers), and
// an event costs constant time.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "schedule/commands.hpp"
#include "schedule/partition_queue.hpp"
#include "schedule/shuffle_plan.hpp"
#include "schedule/slow_disk_finder.hpp"
#include "schedule/task_durations.hpp"
#include "schedule/task_queue.hpp"

namespace mr::detail {

// What an earlier launch left of a task.
struct EarlierResult {
  enum class Kind : std::uint8_t { nothing, output, done };
  Kind kind = Kind::nothing;
  NodeId node = none;  // where a map's output is, if only workers there can read it
};

enum class AttemptState { running, won, failed, cancelled };

// An attempt that has started, for those who watch.
struct AttemptRecord : Assignment {
  AttemptState state = AttemptState::running;
  bool backup = false;
  double started = 0;
  double ended = 0;
  std::uint64_t bytes = 0;  // of input
};

struct Workload {
  std::vector<std::uint64_t> map_bytes;
  std::uint32_t reduces = 0;
  std::vector<EarlierResult> earlier_results;  // empty, or one for each task
  std::uint32_t workers = 1;
  std::uint32_t attempts = 4;
  bool backups = true;
  std::uint64_t fetch_bytes = 0;     // small partitions are fetched this much at a time
  bool collective = true;            // false if an earlier stage on the same ranks lost one
  std::optional<Topology> topology;  // by default, flat
  Locality locality;
};

// Why an attempt ended without a result.
enum class Cause {
  cancelled,
  task,        // user code, or a file that any worker would write
  bad_record,  // as `task`, but skipping is at work, so it uses up no attempt
  scratch,     // this worker's disk
  crash,       // user code, in the worker's own process, which can run no more
  input_lost,  // a reduce lacked some map output
  not_found,   // there was no output to adopt
};

struct PhaseTally {
  std::uint64_t total = 0;
  std::uint64_t done = 0;
  std::uint64_t run = 0;     // results accepted in this launch, reruns included
  std::uint64_t reused = 0;  // tasks whose result is from an earlier launch
  std::uint64_t backups = 0;
  std::uint64_t failed = 0;  // attempts
};

struct GiveUp {
  enum class Reason { attempts_used, keeps_being_lost, no_workers };
  Reason reason;
  TaskId task = none;
};

class Scheduler {
 public:
  using Watcher = std::function<void(const AttemptRecord&)>;
  // `on_end` hears of each attempt that ran.
  explicit Scheduler(Workload workload, Watcher on_end = {});

  // Call before each batch of events.
  void set_time(double now) { now_ = now; }

  // A worker starts, or comes back with nothing.
  void join(WorkerId worker, NodeId node);
  void lose(WorkerId worker);
  // It is given no more tasks.
  void retire(WorkerId worker);
  // The same, and its map outputs are not even looked for, since their disk hangs.
  void pass_over(WorkerId worker);
  // Whether the worker's tasks are moving on, from now until it says otherwise.
  void set_moving(WorkerId worker, bool moving);

  // Its output is being synced, and the worker is free for the next.
  void computed(AttemptId attempt);
  // True if the result is accepted.
  bool finish(AttemptId id, std::uint64_t output_bytes);
  void fail(AttemptId id, Cause cause);
  void lose_output(TaskId map, AttemptId attempt);

  // `bytes` is what arrived for each reduce of the fetch that starts with this attempt.
  void fetched(AttemptId first, std::span<const std::uint64_t> bytes);
  // A source has read so much of its site's map outputs. True if that site is now passed over.
  bool served(WorkerId worker, std::uint64_t bytes, double seconds);
  // MPI reported an error in this worker's column.
  void break_column_of(WorkerId worker);
  void shuffle_stalled();
  // Cancels all attempts and starts no more.
  void halt();

  std::vector<Command> advance();

  bool finished() const;
  const ShufflePlan& shuffle() const { return shuffle_; }
  bool is_fetching() const { return fetching_ > 0; }
  const std::optional<GiveUp>& given_up() const { return given_up_; }
  // Empty if it has ended or was cancelled.
  std::optional<Assignment> live_attempt(AttemptId attempt) const;
  std::vector<AttemptRecord> running() const;
  // A usable worker that can read the map's output, and the attempt that made or adopted it.
  WorkerId holder_of(TaskId map) const { return tasks_[map].holder; }
  AttemptId attempt_of(TaskId map) const { return tasks_[map].held; }
  bool is_retired(WorkerId worker) const { return workers_[worker].retired; }
  const PhaseTally& maps() const { return maps_.tally; }
  const PhaseTally& reduces() const { return reduces_.tally; }
  const Locality& locality() const { return waiting_maps_.locality(); }
  std::uint64_t map_output_bytes() const { return map_output_bytes_; }

 private:
  struct Task {
    bool done = false;
    bool adoptable = false;
    bool reused = false;  // counted so in the tally
    std::uint8_t losses = 0;
    std::uint32_t failures = 0;
    WorkerId holder = none;
    AttemptId held = 0;
    std::uint64_t bytes = 0;  // of input
    std::uint64_t output_bytes = 0;
  };

  struct Attempt : Assignment {
    bool adoption = false;
    bool backup = false;
    bool cancelled = false;
    bool fetching = false;
    std::optional<double> started{};
    std::optional<double> computed{};
  };

  struct Worker {
    bool present = false;
    bool retired =
        false;  // it still takes part in its column's rounds, so that they stay collective
    bool slow = false;
    bool moving = false;
    NodeId node = none;
    std::uint32_t scratch_failures = 0;
    double last_progress = 0;
    std::optional<double> starved_since;  // of maps whose input its node holds
    std::vector<AttemptId> queue;         // the first is running
    std::vector<AttemptId> attempts;      // those, and the ones whose output is being synced
    std::vector<TaskId> held;             // maps; some may have been undone since

    bool usable() const { return present && !retired; }
  };

  struct Phase {
    TaskDurations durations;
    PhaseTally tally;
  };

  bool is_map(TaskId task) const { return task < maps_.tally.total; }
  Phase& phase_of(TaskId task) { return is_map(task) ? maps_ : reduces_; }
  const Phase& phase_of(TaskId task) const { return is_map(task) ? maps_ : reduces_; }

  Attempt& start_attempt(WorkerId worker, TaskId task);
  Attempt end_attempt(AttemptId id);
  AttemptRecord record_of(const Attempt& attempt, AttemptState state) const;
  void tell_of(const Attempt& attempt, AttemptState state) const;
  void leave_queue(const Attempt& attempt);
  void note_start(WorkerId worker);
  bool stop_running(const Attempt& attempt);
  void cancel(Attempt& attempt, AttemptState state = AttemptState::cancelled);
  void cancel_and_requeue(Attempt& attempt, AttemptState state = AttemptState::cancelled);
  void withdraw(WorkerId worker);
  void undo_map(TaskId map, bool adoptable = true);
  void count_loss(TaskId task);
  void requeue(TaskId task, WorkerId avoid);
  void end_epoch();
  void begin_epoch();
  void stop_fetching(Attempt& attempt);

  void dispatch();
  void dispatch_maps(std::span<const WorkerId> workers, bool all);
  void dispatch_reduces(std::span<const WorkerId> workers, bool all);
  void start_reduces(WorkerId worker, PartitionQueue::Batch batch);
  double last_progress(const Worker& worker) const {
    return worker.moving ? now_ : worker.last_progress;
  }
  void start_map(WorkerId worker, TaskId task);
  bool may_read_from_afar(const Worker& worker, std::size_t queued) const;
  bool has_room(const Worker& worker, std::size_t queued) const;
  bool is_available(const Worker& worker) const;
  bool lacks_choice() const;

  bool is_overdue(const Attempt& attempt) const;
  std::vector<std::pair<WorkerId, TaskId>> choose_backups(Phase& phase);

  const Watcher on_end_;
  const std::uint32_t max_attempts_;
  const bool backups_;
  const std::uint64_t fetch_bytes_;

  double now_ = 0;
  std::vector<Task> tasks_;
  Phase maps_;
  Phase reduces_;
  ShufflePlan shuffle_;
  TaskQueue waiting_maps_;
  PartitionQueue waiting_reduces_;
  std::uint64_t map_output_bytes_ = 0;

  std::vector<Worker> workers_;
  std::size_t usable_workers_ = 0;

  AttemptId last_attempt_ = 0;
  std::unordered_map<AttemptId, Attempt> attempts_;
  std::map<TaskId, std::vector<AttemptId>> running_;  // those not cancelled

  bool in_epoch_ = false;     // the workers have a plan that holds
  std::size_t fetching_ = 0;  // attempts
  std::vector<TaskId> lossy_reduces_;
  SlowDiskFinder slow_disks_;

  std::vector<WorkerId> touched_;  // whose queues have changed since the last advance()
  double next_sweep_ = 0;

  bool halted_ = false;
  std::optional<GiveUp> given_up_;
  std::vector<Command> commands_;
};

}  // namespace mr::detail
