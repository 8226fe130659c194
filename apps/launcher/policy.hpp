// Every decision of mrapp-launch, as a state machine that does no I/O and reads no clock. Times are
// Unix times, in seconds.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace mrapp {

// What OUT says.
struct JobStatus {
  std::string state;  // as mrapp status gives it; empty if there is no job
  std::string label;  // of the try that wrote it
  bool ran_tasks = false;
  std::uint64_t tasks_done = 0;
  bool lost_workers = false;
};

// What the ranks on this node have reported. There may be no such rank, so silence proves nothing.
struct RankEvents {
  static RankEvents parse(const std::string& lines);
  bool stuck_in_mpi() const { return starting && !joined; }

  bool starting = false;     // before MPI_Init
  bool joined = false;       // after it
  bool unconnected = false;  // MPI sees fewer ranks than were started
  bool refused = false;
  std::optional<int> ended;      // the status of rank 0
  std::set<int> left;            // those of the other ranks
  std::optional<int> finalized;  // the pid of rank 0, once MPI_Finalize has returned
};

struct Observation {
  double now = 0;
  bool cancelled = false;
  bool stop_asked = false;
  JobStatus job;  // as last read
  RankEvents events;
  bool rank0_exited = false;
  bool store_in_use = false;  // the ranks restore a store's replicas after the job has ended
};

struct LaunchRules {
  std::string launcher = "mpirun";
  bool may_use_srun = false;  // if that launcher does not start the ranks
  bool has_out = false;       // otherwise the command is judged by its exit status
  bool in_slurm = false;
  int ranks = 1;
  std::size_t nodes = 0;
  int tries = 5;
  int requeues = 100;
  int requeued = 0;
  int patience = 10;
  int start_timeout = 0;  // 0 if the user gave none
  std::uint64_t done_at_last_stop = 0;
};

// When the allocation began, and when the ranks must be gone.
struct TimeLimit {
  double began = 0;
  double deadline = 0;
};

class LaunchPolicy {
 public:
  // A signal for srun or mpirun, or 0.
  struct Order {
    int signal = 0;
    std::string message;
  };
  struct Verdict {
    enum class Kind { launch_again, requeue, exit };
    Kind kind = Kind::launch_again;
    int status = 0;
    std::string message;
    bool resumable = false;  // the message goes on with how to carry on
  };

  explicit LaunchPolicy(LaunchRules rules) : rules_(std::move(rules)) {}

  const std::string& launcher() const { return rules_.launcher; }
  int tries() const { return tries_; }

  void begin_try(std::string label, double now, std::optional<TimeLimit> limit);
  // Whether the next observation should read OUT afresh, and whether it should ask about the store.
  bool wants_status(double now) const { return now >= try_.next_look && !try_.kill_at; }
  bool wants_store() const { return try_.overdue; }
  // Call it several times a second while the launcher runs.
  Order watch(const Observation& seen);

  // The launcher has ended. Returns whether the job is done. If not, call judge(), and if that is
  // to launch again, call judge_nodes() with how many still answer.
  bool end_try(int exit_status, const Observation& seen);
  bool job_began() const { return !try_.job.state.empty(); }
  Verdict judge(const Observation& seen);
  Verdict judge_nodes(std::size_t nodes, const Observation& seen);

 private:
  struct Try {
    std::string label;
    double began = 0;
    double next_look = 0;
    bool seen_running = false;
    bool told_to_stop = false;
    bool rank0_exited = false;
    bool overdue = false;    // the launcher has until the next look to end by itself
    bool timed_out = false;  // in starting
    std::optional<double> cancelled_at;
    std::optional<double> kill_at;
    std::optional<std::string> state_when_hung;
    JobStatus job;  // once it has ended; empty if this try wrote nothing
    int exit_status = 0;
  };

  bool out_of_time(double now) const { return limit_ && now >= limit_->deadline; }
  Order terminate(double now, std::string message = {});
  // Why the launcher counts as hung, if it does.
  std::optional<std::string> find_hang(const Observation& seen);
  std::optional<std::string> find_hung_start(const Observation& seen);
  bool patience_ran_out(double now);
  Verdict judge_stop(const Observation& seen) const;
  Verdict judge_idle_try(const RankEvents& events);

  LaunchRules rules_;
  std::optional<TimeLimit> limit_;
  Try try_;
  int tries_ = 0;
  double first_launch_ = 0;
  bool progressed_ = false;
  bool mpi_was_slow_ = false;
  int idle_tries_ = 0;    // in a row, that finished no task and lost no node
  int false_starts_ = 0;  // those of them that ran into --start-timeout
};

}  // namespace mrapp
