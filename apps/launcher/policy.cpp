#include "launcher/policy.hpp"

#include <csignal>
#include <cstdlib>
#include <sstream>
#include <utility>

namespace mrapp {
namespace {

using Verdict = LaunchPolicy::Verdict;

constexpr int stopped_status = 75;

Verdict give_up(int status, std::string message) {
  return {Verdict::Kind::exit, status, std::move(message)};
}

Verdict leave_resumable(int status, std::string message) {
  return {Verdict::Kind::exit, status, std::move(message), true};
}

// scancel and preemption both end the job, and a requeue would revive a cancelled one.
Verdict obey_cancel() { return leave_resumable(stopped_status, "stopped on request; "); }

}  // namespace

RankEvents RankEvents::parse(const std::string& lines) {
  RankEvents events;
  std::istringstream whole_lines(lines.substr(0, lines.rfind('\n') + 1));
  for (std::string line; std::getline(whole_lines, line);) {
    std::string name;
    int number = 0;
    std::istringstream(line) >> name >> number;
    events.starting |= name == "starting";
    events.joined |= name == "joined";
    events.unconnected |= name == "unconnected";
    events.refused |= name == "refused";
    if (name == "ended" && !events.ended) events.ended = number;
    if (name == "left") events.left.insert(number);
    if (name == "finalized" && !events.finalized) events.finalized = number;
  }
  return events;
}

void LaunchPolicy::begin_try(std::string label, double now, std::optional<TimeLimit> limit) {
  if (tries_++ == 0) first_launch_ = now;
  limit_ = limit;
  try_ = {.label = std::move(label), .began = now, .next_look = now + 1};
}

LaunchPolicy::Order LaunchPolicy::terminate(double now, std::string message) {
  try_.kill_at = now + 5;
  return {SIGTERM, std::move(message)};
}

LaunchPolicy::Order LaunchPolicy::watch(const Observation& seen) {
  if (try_.kill_at) return {seen.now >= *try_.kill_at ? SIGKILL : 0};
  if (seen.cancelled) {
    // Slurm has told the ranks itself, and a signal to srun would kill them.
    try_.cancelled_at = try_.cancelled_at.value_or(seen.now);
    return rules_.in_slurm && seen.now < *try_.cancelled_at + 3 ? Order{} : terminate(seen.now);
  }
  if (out_of_time(seen.now)) return terminate(seen.now);
  if (const auto why = find_hang(seen)) {
    try_.state_when_hung = seen.job.label == try_.label ? seen.job.state : "";
    return terminate(seen.now, why->empty() ? "" : *why + "; ending " + launcher());
  }
  // Not before the ranks have a handler for it.
  const bool forwards = seen.stop_asked && (try_.seen_running || !rules_.has_out);
  return {forwards && !std::exchange(try_.told_to_stop, true) ? SIGUSR1 : 0};
}

// The first call grants --patience, since a file system may only have stalled.
bool LaunchPolicy::patience_ran_out(double now) {
  try_.overdue = !try_.overdue;
  if (try_.overdue) try_.next_look = now + rules_.patience;
  return !try_.overdue;
}

std::optional<std::string> LaunchPolicy::find_hang(const Observation& seen) {
  // Over several nodes, Open MPI 4 with recovery never returns once a rank's status is not 0.
  const bool abandoned = rules_.has_out && seen.rank0_exited && seen.events.ended != 0;
  if (abandoned && !std::exchange(try_.rank0_exited, true)) try_.next_look = seen.now + 1;
  if (!wants_status(seen.now)) return std::nullopt;
  if (abandoned) return "";

  try_.next_look = seen.now + 1;
  const bool ours = seen.job.label == try_.label;
  if (!ours && !try_.seen_running) return find_hung_start(seen);
  if (seen.job.state == "running" && (ours || try_.overdue)) {
    try_.seen_running = true;
    try_.overdue = false;
    try_.next_look = seen.now + (rules_.patience + 1) / 2.0;
    return std::nullopt;
  }
  if (!patience_ran_out(seen.now) || seen.store_in_use) return std::nullopt;
  return "the job has ended, but " + launcher() + " has not";
}

// For a job that has not begun, or has no OUT.
std::optional<std::string> LaunchPolicy::find_hung_start(const Observation& seen) {
  const RankEvents& events = seen.events;
  if (events.ended.value_or(0) != 0 ||
      (!events.left.empty() && (events.ended || *events.left.rbegin() != 0))) {
    if (!patience_ran_out(seen.now)) return std::nullopt;
    return "the ranks have ended, but " + launcher() + " has not";
  }
  const double waited = seen.now - try_.began;
  const int limit = rules_.start_timeout != 0 ? rules_.start_timeout : 600;
  if (waited > limit && (rules_.has_out || events.stuck_in_mpi())) {
    ++false_starts_;
    try_.timed_out = true;
    return "the job has not begun in " + std::to_string(limit) + " s (--start-timeout)";
  }
  // A rank that dies before MPI_Init returns leaves the others waiting. If MPI was only slow, the
  // next try has all the time.
  const long short_limit = 3L * rules_.patience + rules_.ranks / 10;
  if (rules_.start_timeout != 0 || mpi_was_slow_ || waited <= static_cast<double>(short_limit) ||
      !events.stuck_in_mpi())
    return std::nullopt;
  mpi_was_slow_ = try_.timed_out = true;
  return "MPI has not started in " + std::to_string(short_limit) + " s";
}

// A launcher's status may be 0 for a job that died, or 137 for one that finished.
bool LaunchPolicy::end_try(int exit_status, const Observation& seen) {
  const auto& hung = try_.state_when_hung;
  try_.exit_status =
      hung || exit_status == 0 ? seen.events.ended.value_or(hung ? 1 : 0) : exit_status;
  if (seen.job.label == try_.label) try_.job = seen.job;
  // Ending the launcher wakes a frozen rank, which may record a stop that nobody asked for.
  if (try_.job.state == "stopped" && hung && hung != "stopped") try_.job.state = "killed";
  progressed_ |= try_.job.ran_tasks && try_.job.tasks_done > rules_.done_at_last_stop;
  return rules_.has_out ? try_.job.state == "done" : try_.exit_status == 0;
}

Verdict LaunchPolicy::judge(const Observation& seen) {
  if (seen.cancelled) return obey_cancel();
  if (try_.job.state == "failed" && !try_.job.lost_workers)
    return give_up(1, "the job failed; see the message above");
  // Open MPI 5 aborts with the code of MPI_ERR_PROC_FAILED, which is the status of a stop too.
  const bool aborted = seen.events.starting && !seen.events.ended && seen.events.left.empty();
  const bool stopped = job_began()
                           ? try_.job.state == "stopped"
                           : try_.exit_status == stopped_status && !try_.timed_out && !aborted;
  return stopped || seen.stop_asked || out_of_time(seen.now) ? judge_stop(seen) : Verdict{};
}

Verdict LaunchPolicy::judge_stop(const Observation& seen) const {
  if (!rules_.in_slurm) return leave_resumable(stopped_status, "stopped; ");
  // A job that had most of an allocation to itself would get no further in the next.
  if (rules_.has_out && !progressed_ && !seen.stop_asked && limit_) {
    const double middle = (limit_->began + limit_->deadline) / 2;
    if (first_launch_ < middle && seen.now > middle)
      return give_up(
          1, "the job got no further within the time limit; raise it, or lower --split-size");
  }
  if (rules_.requeued < rules_.requeues) return {Verdict::Kind::requeue, stopped_status};
  return leave_resumable(stopped_status,
                         "requeued " + std::to_string(rules_.requeues) + " times (--requeues); ");
}

Verdict LaunchPolicy::judge_nodes(std::size_t nodes, const Observation& seen) {
  if (seen.cancelled) return obey_cancel();
  if (rules_.in_slurm && nodes == 0) return leave_resumable(1, "no node answers; ");
  const bool lost_nodes = nodes < std::exchange(rules_.nodes, nodes);
  const bool idle = !try_.job.ran_tasks && !lost_nodes;
  if (!idle) idle_tries_ = false_starts_ = 0;
  Verdict verdict = idle ? judge_idle_try(seen.events) : Verdict{};
  if (verdict.kind == Verdict::Kind::exit || tries_ < rules_.tries) return verdict;
  return leave_resumable(
      1, "the job is unfinished after " + std::to_string(tries_) + " tries (--tries); ");
}

// One early death proves nothing, so it launches again unless that is pointless.
Verdict LaunchPolicy::judge_idle_try(const RankEvents& events) {
  ++idle_tries_;
  if (rules_.may_use_srun && !job_began() && !events.joined &&
      (events.unconnected || idle_tries_ > 1)) {
    rules_.launcher = "srun";
    rules_.may_use_srun = false;
    idle_tries_ = false_starts_ = 0;
    return {.message = "mpirun does not start the ranks; using srun"};
  }
  if (!rules_.has_out && !try_.timed_out && (!events.stuck_in_mpi() || events.unconnected))
    return give_up(try_.exit_status, "");
  if (!job_began() &&
      (try_.exit_status == 2 || events.left.contains(2) || events.refused || events.unconnected))
    return give_up(2, "the job did not begin; see the message above");
  if (false_starts_ >= 2) return give_up(1, "the ranks do not start; check MPI and the nodes");
  if (idle_tries_ < 3) return {};
  if (!job_began()) return give_up(1, "the job did not begin in 3 tries; see the messages above");
  return leave_resumable(1, "3 tries in a row finished no task; once the cause is mended, ");
}

}  // namespace mrapp
