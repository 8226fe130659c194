// `mrapp submit`: writes an sbatch script around mrapp-launch, and submits it.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>

#include "jobs.hpp"

namespace mrapp {
namespace {

using Words = std::vector<std::string>;

constexpr const char* usage =
    R"(Usage: mrapp submit [--dry-run] [SBATCH OPTIONS] -- JOB [OPTIONS] INPUT... -o OUT

Writes mrapp-JOB-NUMBER.sbatch here and submits it; --dry-run prints it instead.
JOB is one of mrapp's, or the path of a program of your own, with a slash in it.
Options of mrapp-launch go among sbatch's, in the form --tries=3.
)";

bool is_plain(const std::string& word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) ||
           std::strchr("-_./:=,+@%", letter) != nullptr;
  });
}

// sbatch refuses a script that holds CRLF, so control characters are spelt out.
std::string for_shell(const std::string& word) {
  if (is_plain(word)) return word;
  std::string quoted = "'";
  for (const char letter : word) {
    const auto byte = static_cast<unsigned char>(letter);
    quoted += letter == '\'' ? "'\\''"
              : byte < 0x20  ? fmt::format("'$'\\x{:02x}''", byte)
                             : std::string(1, letter);
  }
  return quoted + '\'';
}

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
  std::string command = "exec " + for_shell(launcher);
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
  for (const std::string& word : job) command += ' ' + for_shell(word);
  return script + "\n\n" + command + '\n';
}

// The exit status; empty if it could not be started.
std::optional<int> run_and_wait(Words command, bool silenced) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  if (silenced) posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

bool is_accepted(const Words& job) {
  setenv("MRAPP_PRINT_OUTPUT", "1", 1);
  const auto status = run_and_wait(job, true);
  unsetenv("MRAPP_PRINT_OUTPUT");
  if (!status) throw std::runtime_error("cannot run " + for_shell(job[0]));
  return *status == 0;
}

// The job's options may hold passwords.
void write_private(const std::string& path, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  const bool written = file >= 0 && dprintf(file, "%s", text.c_str()) == std::ssize(text);
  if (file < 0 || close(file) != 0 || !written)
    throw std::runtime_error(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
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
  std::string name = "mrapp-" + std::filesystem::path(job[0]).filename().string();
  if (!is_plain(name)) name = "mrapp-job";
  if (job[0].find('/') == std::string::npos) {
    job.insert(job.begin(), self);
  } else {
    job[0] = std::filesystem::absolute(job[0]).lexically_normal();
  }
  const std::string script = script_for(options, job, name, self.parent_path() / "mrapp-launch");

  // A bad command is refused now, and not after a wait in the queue.
  const bool has_main =
      std::ranges::none_of(options, [](auto& each) { return each.starts_with("--job-out="); });
  if (has_main && !is_accepted(job)) return static_cast<int>(mr::Status::refused);
  if (dry_run) {
    fmt::print("{}", script);
    return 0;
  }
  const std::string path = fmt::format("{}-{}.sbatch", name, std::random_device()());
  write_private(path, script);
  const auto status = run_and_wait({"sbatch", path}, false);
  if (!status) {
    std::filesystem::remove(path);
    throw std::runtime_error("cannot run sbatch; without Slurm, use mrapp-launch");
  }
  return *status;
}

}  // namespace

mr::AnyJob submit() {
  return mr::Job<>("submit", "Submit a job to Slurm, which carries on by itself").tool(submit_job);
}

}  // namespace mrapp
