#include "cli/local_ranks.hpp"

#include <mpi.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/errors.hpp"
#include "base/fs/temporary_directory.hpp"
#include "base/host/process_tree.hpp"
#include "base/stop.hpp"

namespace mr::detail {
namespace {

constexpr const char* invocation_variable = "MRAPP_INVOCATION";

std::vector<std::string> mpirun_words(std::uint32_t ranks) {
  // That of the MPI with which this was built, if it is still there.
  std::vector<std::string> words{exists(MR_MPIEXEC) ? MR_MPIEXEC : "mpirun", "-np",
                                 std::to_string(ranks)};
#ifdef OPEN_MPI
  words.insert(words.end(),
               {"--oversubscribe", "--bind-to", "none", "--allow-run-as-root", "--quiet"});
#endif
  // As it was started, so that a script's interpreter comes first. A colon would begin another
  // program.
  const std::vector<std::string> own = ProcessInfo(getpid()).arguments;
  for (const std::string& word : own) words.push_back(word == ":" ? "_" : word);
  const bool is_python = std::filesystem::path(own.at(0)).filename().string().starts_with("python");
  // A virtual environment is known by the link through which its Python was started.
  if (!is_python)
    words[words.size() - own.size()] = std::filesystem::read_symlink("/proc/self/exe");
  return words;
}

[[noreturn]] void become_mpirun(std::vector<std::string> words, const std::string& invocation) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  setpgid(0, 0);  // a stop comes only through the parent
  setenv(invocation_variable, invocation.c_str(), 1);
  setenv("OMPI_MCA_odls_base_sigkill_timeout", "0", 0);
  // With these, mpirun would take the nodes of an allocation.
  for (const char* name : {"SLURM_JOBID", "SLURM_JOB_ID", "SLURM_NODELIST", "SLURM_JOB_NODELIST"})
    unsetenv(name);
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  if (std::freopen("/dev/null", "r", stdin) != nullptr) execvp(pointers[0], pointers.data());
  std::fputs("-j needs mpirun; load your MPI's module\n", stderr);
  _exit(static_cast<int>(Status::refused));
}

}  // namespace

int run_on_local_ranks(const Invocation& invocation) {
  // Private, since a job's options may hold passwords.
  const TemporaryDirectory directory(std::filesystem::temp_directory_path(), "mrapp-ranks-");
  File file = File::create(join(directory.path(), "invocation"));
  file.write(to_bytes(invocation));
  file.close();

  const auto words = mpirun_words(invocation.processes + 1);  // rank 0 sleeps
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) become_mpirun(words, file.path());
  if (child < 0) throw IoError("start", words[0], errno);
  int status = 0;
  for (auto told = StopRequest::no; waitpid(child, &status, WNOHANG) == 0;
       std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (std::exchange(told, stop_request()) != stop_request())
      kill(child, told == StopRequest::at_once ? SIGTERM : SIGUSR1);
  }
  if (WIFEXITED(status) && (WEXITSTATUS(status) == 0 || stop_request() == StopRequest::no))
    return WEXITSTATUS(status);
  return static_cast<int>(stop_request() == StopRequest::no ? Status::failed : Status::stopped);
}

std::optional<Invocation> inherited_invocation() {
  const auto path = environment(invocation_variable);
  unsetenv(invocation_variable);
  if (!path) return std::nullopt;
  auto invocation = from_bytes<Invocation>(read_file(*path));
  invocation.processes = 0;
  return invocation;
}

}  // namespace mr::detail
