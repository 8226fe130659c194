// mr::main: a whole process, from its command line to its exit status.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/executor.hpp"
#include "base/host/limits.hpp"
#include "base/text.hpp"
#include "cli/command_line.hpp"
#include "cli/mpi_start.hpp"
#include "driver/launch.hpp"
#include "driver/run_on_rank0.hpp"
#include "job/settings.hpp"
#include "mr/run.hpp"
#include "output/allocation.hpp"
#include "rpc/callers_world.hpp"
#include "task/signals.hpp"

namespace mr {
namespace detail {
namespace {

// MPI_Finalize waits for every rank, and after a death it may never return.
constexpr double finalize_after_loss_seconds = 3;
constexpr double default_start_timeout = 600;

[[noreturn]] void leave_now(int status) {
  std::fflush(stdout);
  tell_launcher("left " + std::to_string(status));
  _exit(status);
}

Status run_invocation(const Invocation& invocation, const JobSpec& job, RunContext& context) {
  // If the directory has gone, the job's relative inputs are refused by name.
  [[maybe_unused]] const bool moved =
      !invocation.directory.empty() && chdir(invocation.directory.c_str()) == 0;
  apply_settings(invocation.job_options, job.program.options);
  const JobOutcome outcome = launch(job, invocation.options, context);
  if (context.speaks() && outcome.status != Status::done) print_lines(job.name, outcome.message);
  return job.program.conclude && context.world.rank() == 0 ? job.program.conclude(outcome.status)
                                                           : outcome.status;
}

double start_timeout() {
  const double given =
      std::strtod(environment("MRAPP_START_TIMEOUT").value_or("").c_str(), nullptr);
  return given > 0 ? given : default_start_timeout;
}

// MPI's start and its first collective calls wait for ever on a rank that is dead or frozen.
std::unique_ptr<Ticker> watch_start(const std::string& name) {
  return std::make_unique<Ticker>(start_timeout(), [name] {
    print_lines(name, fmt::format("not all ranks started within {} s (MRAPP_START_TIMEOUT); "
                                  "check MPI and the nodes, and run the command again",
                                  start_timeout()));
    leave_now(static_cast<int>(Status::failed));
  });
}

// At once, so that rank 0 can wake even a rank that freezes before its first word.
void note_processes(RunContext& context) {
  const auto all = context.world.gather(to_bytes(ProcessId::self()));
  for (WorkerId worker = 0; worker + 1 < all.size(); ++worker)
    context.processes[worker] = from_bytes<ProcessId>(all[worker + 1]);
}

Invocation share_invocation(RunContext& context, const std::function<Invocation()>& read) {
  try {
    const double timeout = std::min(start_timeout(), Options{}.worker_timeout);
    return from_bytes<Invocation>(run_on_rank0(context, timeout, [&] { return to_bytes(read()); }));
  } catch (const Error& error) {
    if (context.speaks()) print_lines(context.name, error.what());
    return {static_cast<int>(error.status())};
  }
}

// A launcher waits for ever on a frozen rank. Rank 0 can reach those of its own node.
void signal_workers(const RunContext& context, int signal, bool only_lost) {
  const std::string here = ProcessId::self().machine;
  for (const auto& [worker, process] : context.processes) {
    if (only_lost && !context.lost.contains(worker)) continue;
    if (process.machine == here && process.pid != getpid() && process.is_here())
      kill(static_cast<pid_t>(process.pid), signal);
  }
}

void end_mpi(RunContext& context, double patience, int status) {
  const Ticker waker(0.5, [&] { signal_workers(context, SIGCONT, false); });
  const Ticker watchdog(context.intact ? patience : finalize_after_loss_seconds, [&] {
    signal_workers(context, SIGKILL, true);
    leave_now(status);
  });
  if (context.intact) context.world.close();
  finish_mpi();
  if (context.world.rank() == 0) tell_launcher("finalized " + std::to_string(getpid()));
}

int run_program(int argc, char** argv, std::span<const JobSpec> jobs, bool by_name) {
  const double started = steady_seconds();
  const bool is_job = needs_ranks({argv, argv + argc}, jobs, by_name);
  std::optional<SignalScope> stops;
  if (is_job) stops.emplace(SignalScope::Kind::stops);
  int callers_mpi = 0;
  MPI_Initialized(&callers_mpi);
  const Launcher launcher = is_job ? Launcher::find() : Launcher();
  const std::string name = jobs.size() == 1 ? jobs[0].name : "mrapp";
  raise_open_file_limit();
  auto start_watch = callers_mpi == 0 && launcher.needs_mpi() ? watch_start(name) : nullptr;
  const MpiStart start = start_mpi_if_launched(launcher, {argv, argv + argc});
  if (start.exit_status) return *start.exit_status;
  const bool our_mpi = start.started;
  try {
    World world = our_mpi || callers_mpi != 0 ? callers_world(MPI_COMM_WORLD, "mr::main") : World();
    RunContext context{world, started, true, name};
    note_processes(context);
    start_watch.reset();
    tell_launcher("joined");
    const Invocation invocation = share_invocation(context, [&] {
      return read_command_line({argv, argv + argc}, jobs, by_name);
    });
    const int status =
        invocation.exit_status ? *invocation.exit_status
        : invocation.fs
            ? static_cast<int>(run_fs(*invocation.fs, context))
            : static_cast<int>(run_invocation(invocation, jobs[invocation.job], context));
    std::fflush(stdout);
    if (world.rank() == 0 || status != 0)
      tell_launcher((world.rank() == 0 ? "ended " : "left ") + std::to_string(status));
    if (our_mpi || (mpi_is_running() && context.threads_left)) {
      end_mpi(context, std::max(invocation.options.worker_timeout, 30.0), status);
    } else {
      signal_workers(context, SIGKILL, true);
    }
    if (context.threads_left) leave_now(status);
    return status;
  } catch (...) {
    print_lines(name, current_exception_message());
    leave_now(static_cast<int>(Status::failed));
  }
}

}  // namespace
}  // namespace detail

int main(int argc, char** argv, const AnyJob& job) {
  return detail::run_program(argc, argv, {&job, 1}, false);
}

int main(int argc, char** argv, const std::vector<AnyJob>& jobs) {
  return detail::run_program(argc, argv, jobs, true);
}

}  // namespace mr
