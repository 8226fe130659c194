#include "rpc/launcher.hpp"

#include <fmt/format.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/host/machine.hpp"
#include "base/host/process_tree.hpp"
#include "rpc/callers_world.hpp"

namespace mr::detail {
namespace {

struct LauncherKind {
  const char* name;
  const char* rank;
  const char* size;
};

// srun is last, since the others start their daemons with it.
constexpr std::array<LauncherKind, 5> launcher_kinds{
    {{"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
     {"MVAPICH's mpirun", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
     {"Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
     {"an mpirun of MPICH's kind", "PMI_RANK", "PMI_SIZE"},
     {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};

// Each tells of a server through which MPI finds the other ranks.
constexpr std::array server_marks{
    "OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",    "PMI_FD",         "PMI_PORT",
    "MV2_COMM_WORLD_RANK",  "PALS_RANKID", "ALPS_APP_PE", "FLUX_TASK_RANK", "MPI_LOCALRANKID"};
// These tell one launch from another.
constexpr std::array launch_marks{"PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                  "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID"};

int number_in(const char* variable) {
  return static_cast<int>(std::strtol(environment(variable).value_or("").c_str(), nullptr, 10));
}

bool has_server() {
  return std::ranges::any_of(server_marks, [](auto name) { return environment(name).has_value(); });
}

bool has_our_rank(const ProcessInfo& process) {
  const auto same = [&](const char* name) { return process.variable(name) == environment(name); };
  return std::ranges::all_of(server_marks, same) && std::ranges::all_of(launch_marks, same);
}

// A shell or an interpreter that takes commands from a terminal, which no other rank will run.
bool is_interactive(const ProcessInfo& process) {
  std::error_code ignored;
  const std::string input =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/0", process.pid), ignored);
  if (!input.starts_with("/dev/pts/") || process.arguments.empty()) return false;
  // A shell with job control ignores Ctrl-Z.
  const std::string status = process.read("status");
  const std::size_t mask = status.find("SigIgn:");
  if (mask != std::string::npos &&
      (std::strtoull(&status[mask + 7], nullptr, 16) >> (SIGTSTP - 1) & 1U) != 0) {
    return true;
  }
  return std::all_of(process.arguments.begin() + 1, process.arguments.end(),
                     [](const std::string& word) { return word.starts_with('-'); });
}

// One rank can join only once. That libmpi is loaded would prove nothing, since a site's profiler
// may preload it into every shell; these are there only in a job of ours, or after MPI_Init.
bool has_joined(const ProcessInfo& process) {
  const std::string maps = process.read("maps");
  constexpr std::array signs{"/libmr.so", "/mca_pml_", "/pmix_dstor", "/sm_segment", "/mpich_shar"};
  return std::ranges::any_of(signs,
                             [&](auto sign) { return maps.find(sign) != std::string::npos; });
}

// sbatch and salloc pass on the variables of the step in which they were called.
bool runs_no_step(const ProcessInfo& starter) {
  const std::string title = starter.arguments.empty() ? "" : starter.arguments[0];
  return title.starts_with("slurmstepd") && (title.find(".batch") != std::string::npos ||
                                             title.find(".interactive") != std::string::npos);
}

// Of nested launchers, the inner one is that whose variables `starter` has yet to be given.
const LauncherKind* kind_of(const ProcessInfo& first, const ProcessInfo* starter) {
  if (first.is_slurm_task()) return &launcher_kinds.back();
  for (const LauncherKind& kind : launcher_kinds) {
    const auto is_new = [&](const char* name) {
      return starter == nullptr || starter->variable(name) != environment(name);
    };
    if (environment(kind.size) && (is_new(kind.rank) || is_new(kind.size))) return &kind;
  }
  return nullptr;
}

std::string mpi_name() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int size = 0;
  MPI_Get_library_version(text.data(), &size);
  std::string name(text.data());
  std::ranges::replace(name, '\t', ' ');
  return name.substr(0, name.find_first_of(",\n"));
}

}  // namespace

Launcher Launcher::find() {
  if (environment("MRAPP_ALONE") || !(has_server() || environment("SLURM_STEP_NUM_TASKS")))
    return {};
  std::vector<ProcessInfo> wrappers = ancestors();
  const auto end = std::ranges::find_if_not(wrappers, has_our_rank);
  const std::vector<ProcessInfo> above(end, wrappers.end());
  wrappers.erase(end, wrappers.end());
  // A command that was put in the background may have lost its parent.
  if (const ProcessInfo task(number_in("SLURM_TASK_PID"));
      wrappers.empty() && task.pid != getpid() && task.is_slurm_task() && has_our_rank(task)) {
    wrappers.push_back(task);
  }
  if (std::ranges::any_of(wrappers, is_interactive) || std::ranges::any_of(wrappers, has_joined) ||
      (!above.empty() && runs_no_step(above[0]))) {
    return {};
  }

  Launcher launcher;
  const ProcessInfo first = wrappers.empty() ? ProcessInfo(getpid()) : wrappers.back();
  if (const LauncherKind* kind = kind_of(first, above.empty() ? nullptr : above.data())) {
    launcher.name_ = kind->name;
    launcher.rank_ = number_in(kind->rank);
    launcher.size_ = number_in(kind->size);
  }
  // A script that is the only rank may run any number of jobs.
  launcher.needs_mpi_ = launcher.size_ != 1 || (wrappers.empty() && has_server());
  return launcher;
}

bool Launcher::is_known_to_mpi() {
#ifdef OPEN_MPI
  if (environment("PMIX_RANK") || environment("FLUX_TASK_RANK")) return true;
  // Any other protocol needs one of these components, which many builds lack. The tools interface
  // stays open, as closing it would unload what MPI_Init is about to load.
  int found = 0;
  if (MPI_T_init_thread(MPI_THREAD_FUNNELED, &found) != MPI_SUCCESS) return true;
  constexpr std::array components{"opal_pmix_s1", "opal_pmix_s2", "opal_pmix_cray"};
  return std::ranges::any_of(components, [&](const char* name) {
    return MPI_T_category_get_index(name, &found) == MPI_SUCCESS;
  });
#else
  return true;
#endif
}

std::string Launcher::mismatch() const {
  int seen = 1;
  if (mpi_is_running()) MPI_Comm_size(MPI_COMM_WORLD, &seen);
  if (size_ <= 1 || seen > 1) return {};
#ifdef OPEN_MPI
  constexpr const char* plugin = "pmix";
#else
  constexpr const char* plugin = "pmi2";
#endif
  const std::string remedy =
      name_ == "srun"
          ? fmt::format("give srun --mpi={} (see srun --mpi=list), or use mrapp-launch", plugin)
          : "use the mpirun of that MPI, or build this program with the launcher's";
  return fmt::format(
      "{} started {} ranks, but this program's MPI ({}) sees each alone; {}. To run a separate job "
      "in each process, set MRAPP_ALONE=1",
      name_, size_, mpi_name(), remedy);
}

}  // namespace mr::detail
