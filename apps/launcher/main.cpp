// mrapp-launch sees a job through to its end: it starts the ranks, starts them again after a death,
// and under Slurm requeues before the time limit. This file does what LaunchPolicy decides.
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "launcher/carry_on.hpp"
#include "launcher/job_monitor.hpp"
#include "launcher/mpi_command.hpp"
#include "launcher/subprocess.hpp"

namespace mrapp {
namespace {

volatile std::sig_atomic_t cancel_signalled = 0;
volatile std::sig_atomic_t stop_signalled = 0;

void say(const std::string& message) {
  if (!message.empty()) dprintf(STDERR_FILENO, "mrapp-launch: %s\n", message.c_str());
}

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void set_variable(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

int cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? CPU_COUNT(&allowed)
             : static_cast<int>(std::thread::hardware_concurrency());
}

// Fills in what the user has left open.
void choose_launcher(LaunchOptions& options, bool in_slurm) {
  LaunchRules& rules = options.rules;
  rules.may_use_srun = options.with.empty() && in_slurm && mpirun_suits_allocation();
  rules.launcher = !options.with.empty()             ? options.with
                   : in_slurm && !rules.may_use_srun ? "srun"
                                                     : "mpirun";
  if (find_program(rules.launcher).empty())
    throw std::invalid_argument("there is no " + rules.launcher + "; load your MPI's module");
  if (rules.launcher == "srun" && !in_slurm)
    throw std::invalid_argument("--with srun needs an allocation");
  if (options.ranks == 0) options.ranks = in_slurm ? Allocation::ranks() : cores() + 1;
  rules.ranks = options.ranks;
  rules.in_slurm = in_slurm;
  rules.has_out = !options.out.empty();
  rules.requeued = static_cast<int>(number_variable("SLURM_RESTART_COUNT", 0));
}

void export_settings(const LaunchRules& rules) {
  // A step on a dead node never ends. So none may hold CPUs or memory, not even that of mpirun's
  // srun.
  set_variable("SLURM_OVERLAP", "1");
  // mpirun's srun must pass on the environment, even under sbatch --export=NONE.
  set_variable("SLURM_EXPORT_ENV", "ALL");
  unsetenv("MRAPP_ALONE");
  // The ranks have a limit of their own, which must not come first.
  if (rules.start_timeout > 600 && variable("MRAPP_START_TIMEOUT").empty())
    set_variable("MRAPP_START_TIMEOUT", std::to_string(rules.start_timeout));
}

// Each try's label goes into OUT, as SUBMISSION/COMMAND/ALLOCATION/TRY. It tells this command's own
// work, which a later try or allocation carries on, from what was there before.
struct Labels {
  Labels(const Words& job, const std::optional<Allocation>& slurm)
      : submission(variable("MRAPP_SUBMISSION")) {
    if (submission.empty())
      submission = slurm ? slurm->id() : fmt::format("{}.{:.0f}", getpid(), unix_time());
    if (submission.find_first_not_of("0123456789._") != std::string::npos)
      throw std::invalid_argument("MRAPP_SUBMISSION is not one that mrapp-launch printed");
    std::string words;
    for (const std::string& word : job) words += word + '\0';
    const std::string digest =
        Subprocess({"sha256sum"}, {.errors = Stream::inherited, .input = words}).output();
    if (digest.empty()) throw std::runtime_error("sha256sum, of GNU coreutils, is needed");
    command = fmt::format("{}/{:.16}/", submission, digest);
    allocation = fmt::format("{}{}.{}/", command, slurm ? slurm->id() : std::to_string(getpid()),
                             number_variable("SLURM_RESTART_COUNT", 0));
  }
  bool is_of_earlier_allocation(const std::string& label) const {
    return label.starts_with(command) && !label.starts_with(allocation);
  }
  std::string of_try(int number) const {
    return fmt::format("{}{}.{}", allocation, getpid(), number);
  }

  std::string submission;
  std::string command;
  std::string allocation;
};

// Runs srun or mpirun to its end, and returns whether the job is done.
bool run_try(const Words& command, LaunchPolicy& policy, const JobMonitor& monitor,
             Observation& seen) {
  const auto observe = [&](bool ended) {
    seen.now = unix_time();
    seen.cancelled = cancel_signalled != 0;
    seen.stop_asked = stop_signalled != 0;
    seen.events = monitor.events();
    seen.rank0_exited = seen.events.finalized && kill(*seen.events.finalized, 0) != 0;
    if (!ended && (seen.cancelled || !policy.wants_status(seen.now))) return;
    seen.job = monitor.status();
    seen.store_in_use = !ended && policy.wants_store() && monitor.store_in_use();
  };
  Subprocess launcher(command, {Stream::inherited, Stream::inherited});
  for (; !launcher.status(); std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    observe(false);
    if (launcher.status()) break;
    const auto [signal, message] = policy.watch(seen);
    say(message);
    if (signal != 0) launcher.send(signal);
  }
  observe(true);
  return policy.end_try(launcher.wait(), seen);
}

int see_through(const LaunchOptions& options, const std::optional<Allocation>& slurm,
                JobMonitor& monitor, const Labels& labels, CarryOn carry_on) {
  using Kind = LaunchPolicy::Verdict::Kind;
  Words nodes = slurm ? Allocation::nodes() : Words{};
  const std::size_t all_nodes = nodes.size();
  LaunchRules rules = options.rules;
  rules.nodes = all_nodes;
  for (LaunchPolicy policy(rules);;) {
    const auto limit = slurm ? slurm->export_time_limit() : std::nullopt;
    const std::string label = labels.of_try(policy.tries() + 1);
    set_variable("MRAPP_LAUNCH", label);
    set_variable("MRAPP_CARRY_ON", carry_on.out);
    monitor.follow_new_ranks();
    const Words command = mpi_command(policy.launcher(), options, nodes, all_nodes);
    policy.begin_try(label, unix_time(), limit);
    Observation seen;
    if (run_try(command, policy, monitor, seen)) return 0;
    if (policy.job_began()) carry_on.out = options.out;

    const auto check_for_cancel = [&]() -> const Observation& {
      seen.cancelled = cancel_signalled != 0 || (slurm && slurm->is_cancelled());
      seen.stop_asked = stop_signalled != 0;
      return seen;
    };
    auto verdict = policy.judge(check_for_cancel());
    if (verdict.kind == Kind::launch_again) {
      if (slurm) nodes = slurm->answering_nodes(2 * rules.patience + 4);
      verdict = policy.judge_nodes(nodes.size(), check_for_cancel());
    }
    say(verdict.message + (verdict.resumable ? carry_on.advice(slurm) : ""));
    if (verdict.kind == Kind::requeue && slurm) {
      say("stopped; requeueing job " + slurm->id());
      if (!slurm->requeue()) say("this job may not be requeued; " + carry_on.advice(slurm));
    }
    if (verdict.kind != Kind::launch_again) return verdict.status;
    say(fmt::format("the job is unfinished; starting try {}{}", policy.tries() + 1,
                    slurm ? fmt::format(" on {} of {} nodes", nodes.size(), all_nodes) : ""));
  }
}

int launch(Words arguments) {
  auto options = parse_launch_options(arguments);
  if (!options) return 0;
  const auto self = std::filesystem::read_symlink("/proc/self/exe");
  const std::string mrapp = self.parent_path() / "mrapp";
  Words& job = options->job;
  if (job[0] == "mrapp") job[0] = mrapp;
  if (find_program(job[0]).empty())
    throw std::invalid_argument("there is no program " + in_quotes(job[0]));
  // A bad command ends here.
  const auto output = options->out.empty() ? ask_for_output(job) : NamedOutput{options->out};
  if (!output) return 2;
  options->out = output->path;

  const auto slurm = Allocation::current();
  choose_launcher(*options, slurm.has_value());
  export_settings(options->rules);
  if (number_variable("SLURM_HET_SIZE", 1) != 1)
    say("the allocation is heterogeneous; the job runs on its first component, " +
        variable("SLURM_JOB_NODELIST"));

  const Labels labels(job, slurm);
  arguments.insert(arguments.begin(), self);
  CarryOn carry_on{arguments, labels.submission, "", options->ranks};
  JobMonitor monitor(mrapp, job, options->out);
  if (const JobStatus earlier = monitor.status(); labels.is_of_earlier_allocation(earlier.label)) {
    if (earlier.state == "done" && !output->can_be_lost) {
      say("the job in " + in_quotes(options->out) + " had finished");
      return 0;
    }
    if (earlier.state == "stopped") options->rules.done_at_last_stop = earlier.tasks_done;
    carry_on.out = options->out;
  }
  return see_through(*options, slurm, monitor, labels, carry_on);
}

}  // namespace
}  // namespace mrapp

int main(int count, char** arguments) {
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(number, [](int) { mrapp::cancel_signalled = 1; }) == SIG_IGN)
      std::signal(number, SIG_IGN);
  }
  std::signal(SIGUSR1, [](int) { mrapp::stop_signalled = 1; });
  std::signal(SIGCHLD, SIG_DFL);  // if it was ignored, no child could be waited for
  try {
    return mrapp::launch({arguments + 1, arguments + count});
  } catch (const std::invalid_argument& error) {
    mrapp::say(error.what());
    return 2;
  } catch (const std::exception& error) {
    mrapp::say(error.what());
    return 1;
  }
}
