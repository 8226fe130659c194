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
#include "cli/local_ranks.hpp"
#include "cli/mpi_start.hpp"
#include "cli/standard_streams.hpp"
#include "driver/launch.hpp"
#include "job/launcher_protocol.hpp"
#include "job/settings.hpp"
#include "mr/detail/embedding.hpp"
#include "mr/run.hpp"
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

Status run_invocation(const Invocation& invocation, const JobSpec& job, Session& session) {
  // If the directory has gone, the job's relative inputs are refused by name.
  [[maybe_unused]] const bool moved =
      !invocation.directory.empty() && chdir(invocation.directory.c_str()) == 0;
  apply_settings(invocation.job_options, job.program.options);
  const JobOutcome outcome = launch(job, invocation.options, session);
  if (job.program.hand_over && session.rank() == 0) {
    job.program.hand_over(outcome.status, outcome.message, outcome.report);
  } else if (session.speaks() && outcome.status != Status::done) {
    print_lines(job.name, outcome.message);
  }
  const auto& conclude = job.program.conclude;
  return conclude && session.rank() == 0 ? conclude(outcome.status) : outcome.status;
}

// With -j, and with - for an input or the output.
int run_with_helpers(Invocation invocation, const JobSpec& job, Session& session,
                     bool is_launched) try {
  std::optional<StandardStreams> streams;
  if (StandardStreams::are_used(invocation.options)) {
    invocation.options = session.run_on_rank0([&] {
      streams.emplace(invocation.options, session.size() == 1);
      return invocation.options;
    });
  }
  const int status = invocation.processes > 1 && !is_launched && !invocation.options.local
                         ? run_on_local_ranks(invocation)
                         : static_cast<int>(run_invocation(invocation, job, session));
  if (streams) streams->finish(static_cast<Status>(status));
  return status;
} catch (const std::runtime_error& error) {
  if (session.speaks()) print_lines(job.name, error.what());
  return static_cast<int>(current_error().status());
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

Invocation share_invocation(Session& session, const std::function<Invocation()>& read) {
  try {
    return session.run_on_rank0(read);
  } catch (const Error& error) {
    if (session.speaks()) print_lines(session.name, error.what());
    return {static_cast<int>(error.status())};
  }
}

void kill_failed_ranks(const Session& session) {
  for (const Rank rank : session.membership().lost()) {
    if (session.membership().has_failed(rank)) session.signal(rank, SIGKILL);
  }
}

void end_mpi(const Session& session, double patience, int status) {
  const Ticker waker(0.5, [&] {
    for (Rank rank = 1; rank < session.size(); ++rank) session.signal(rank, SIGCONT);
  });
  const Ticker watchdog(session.membership().intact() ? patience : finalize_after_loss_seconds,
                        [&] {
                          kill_failed_ranks(session);
                          leave_now(status);
                        });
  finish_mpi();
  if (session.rank() == 0) tell_launcher("finalized " + std::to_string(getpid()));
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
    Session session(world, name, started, std::min(start_timeout(), Options{}.worker_timeout));
    session.own_processes();
    start_watch.reset();
    tell_launcher("joined");
    const Invocation invocation = share_invocation(session, [&] {
      const auto inherited = inherited_invocation();
      return inherited ? *inherited : read_command_line({argv, argv + argc}, jobs, by_name);
    });
    const int status =
        invocation.exit_status ? *invocation.exit_status
        : invocation.fs        ? static_cast<int>(run_fs(*invocation.fs, session))
        : invocation.table
            ? static_cast<int>(run_table(*invocation.table, invocation.options, session))
            : run_with_helpers(invocation, invocation.job_among(jobs), session,
                               our_mpi || callers_mpi != 0);
    std::fflush(stdout);
    session.close();
    if (world.rank() == 0 || status != 0)
      tell_launcher((world.rank() == 0 ? "ended " : "left ") + std::to_string(status));
    if (our_mpi || (mpi_is_running() && session.threads_left)) {
      end_mpi(session, std::max(invocation.options.worker_timeout, 30.0), status);
    } else {
      kill_failed_ranks(session);
    }
    if (session.threads_left) leave_now(status);
    return status;
  } catch (...) {
    print_lines(name, current_exception_message());
    leave_now(static_cast<int>(Status::failed));
  }
}

}  // namespace

bool is_one_of_several_ranks() {
  const Launcher launcher = Launcher::find();
  return launcher.needs_mpi() && launcher.size() != 1;
}

void join_other_ranks() {
  if (mpi_is_running()) return;
  const auto start_watch = watch_start("mrapp");
  const MpiStart start = start_mpi_if_launched(Launcher::find(), {"mrapp"});
  if (start.exit_status) refuse("the ranks cannot reach each other");
  if (start.started) std::atexit([] { mpi_is_running() ? finish_mpi() : void(); });
}

}  // namespace detail

int main(int argc, char** argv, const AnyJob& job) {
  return detail::run_program(argc, argv, {&job, 1}, false);
}

int main(int argc, char** argv, const std::vector<AnyJob>& jobs) {
  return detail::run_program(argc, argv, jobs, true);
}

}  // namespace mr
