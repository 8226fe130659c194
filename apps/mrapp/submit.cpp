// `mrapp submit`: writes an sbatch script around mrapp-launch, and submits it.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "jobs.hpp"
#include "launcher/job_monitor.hpp"
#include "launcher/subprocess.hpp"

namespace mrapp {
namespace {

constexpr const char* usage =
    R"(Usage: mrapp submit [--dry-run] [SBATCH OPTIONS] -- JOB [OPTIONS] INPUT... -o OUT

Example: mrapp submit -N 8 -t 60 -- sort logs -o sorted

Writes mrapp-JOB-NUMBER.sbatch here and submits it; --dry-run prints it instead.
JOB is one of mrapp's, or python and a script, or the path of a program, with a slash in it.
Options of mrapp-launch go among sbatch's, in the form --tries=3.
)";

// In a #SBATCH line a backslash escapes anything, also between quotes.
std::string for_sbatch(const std::string& word) {
  if (word.find_first_of("\r\n") != std::string::npos) {
    throw std::invalid_argument("an option of sbatch cannot hold a line break");
  }
  if (is_plain(word)) return word;
  std::string quoted = "\"";
  for (const char letter : word)
    quoted.append(letter == '"' || letter == '\\' ? 1 : 0, '\\') += letter;
  return quoted + '"';
}

bool is_for_launcher(const std::string& option) {
  constexpr std::array names{"--with=",     "--ranks=",    "--flag=",          "--tries=",
                             "--requeues=", "--patience=", "--start-timeout=", "--job-out="};
  return std::ranges::any_of(names, [&](const char* name) { return option.starts_with(name); });
}

std::string script_for(const Words& options, const Words& job, const std::string& name,
                       const std::filesystem::path& launcher) {
  std::string script =
      "#!/bin/bash\n# Written by mrapp submit.\n#SBATCH --job-name=" + for_sbatch(name) +
      "\n#SBATCH --no-kill --requeue --open-mode=append";
  std::string command = "exec " + for_shell(launcher.string());
  for (const std::string& option : options) {
    if (option == ":") {
      throw std::invalid_argument(
          "a job runs on one component of a heterogeneous allocation; leave out the :");
    }
    if (is_for_launcher(option)) {
      command += ' ' + for_shell(option);
    } else {
      script += (option.starts_with('-') ? "\n#SBATCH " : " ") + for_sbatch(option);
    }
  }
  return script + "\n\n" + command + ' ' + for_shell(job) + '\n';
}

int submit_job(const Words& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  Words options(arguments.begin(), dashes);
  if (options == Words{"--help"} || options == Words{"-h"}) {
    fmt::print("{}", usage);
    return 0;
  }
  if (arguments.end() - dashes < 2) {
    throw std::invalid_argument(
        "put -- and then the job after sbatch's options; see mrapp submit --help");
  }
  const bool dry_run = std::erase(options, "--dry-run") > 0;
  const auto self = std::filesystem::read_symlink("/proc/self/exe");
  Words job(dashes + 1, arguments.end());
  const std::string program = std::filesystem::path(job[0]).filename();
  const bool is_python = program.starts_with("python");
  std::string name = "mrapp-" + program;
  if (is_python) {
    const auto file = std::ranges::find_if(job, [](auto& word) { return word.ends_with(".py"); });
    if (file != job.end()) name = "mrapp-" + std::filesystem::path(*file).stem().string();
    // This one, and not whichever a node finds first.
    job[0] = find_program(job[0]);
    if (job[0].empty()) throw std::invalid_argument("there is no program " + in_quotes(program));
  }
  if (!is_plain(name)) name = "mrapp-job";
  if (job[0].find('/') == std::string::npos) {
    job.insert(job.begin(), self);
  } else {
    job[0] = std::filesystem::absolute(job[0]).lexically_normal();
  }
  const auto has_option = [&](std::initializer_list<const char*> starts) {
    return std::ranges::any_of(options, [&](const std::string& option) {
      return std::ranges::any_of(starts,
                                 [&](const char* start) { return option.starts_with(start); });
    });
  };
  // Slurm would give one core on each.
  if (has_option({"-N", "--nodes"}) &&
      !has_option({"-n", "--ntasks", "-c", "--cpus-per", "--mincpus", "--exclusive", "-s",
                   "--oversubscribe", "--ranks="}))
    options.emplace_back("--exclusive");

  // A bad command is refused now, and not after a wait in the queue.
  if (!has_option({"--job-out="})) {
    Words variables;
    // An earlier job may yet make the inputs.
    if (!has_option({"-d", "--dependency", "-b", "--begin", "-D", "--chdir"}))
      variables.emplace_back("MRAPP_CHECK_INPUTS=1");
    const auto output = ask_for_output(job, variables);
    if (!output) return static_cast<int>(mr::Status::refused);
    // So that `mrapp status` finds the job in the queue.
    const std::string place = std::filesystem::weakly_canonical(
        std::filesystem::absolute(output->path.empty() ? "." : output->path));
    if (!output->path.empty() && !has_option({"--comment"}) &&
        place.find_first_of("\r\n") == std::string::npos)
      options.push_back("--comment=mrapp " + place);
  }
  const std::string script = script_for(options, job, name, self.parent_path() / "mrapp-launch");
  if (dry_run) {
    fmt::print("{}", script);
    return 0;
  }
  if (find_program("sbatch").empty())
    throw std::runtime_error("cannot run sbatch; without Slurm, use mrapp-launch");
  const std::string path = fmt::format("{}-{}.sbatch", name, std::random_device()());
  write_private(path, script);
  return Subprocess({"sbatch", path}, {Stream::inherited, Stream::inherited}).wait();
}

}  // namespace

mr::AnyJob submit() {
  return mr::Job<>("submit", "Submit a job to Slurm, which carries on by itself").tool(submit_job);
}

}  // namespace mrapp
