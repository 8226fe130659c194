#include "cli/mpi_start.hpp"

#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "job/launcher_protocol.hpp"
#include "mr/error.hpp"
#include "rpc/world.hpp"

namespace mr::detail {
namespace {

// In a longer command the word might be an option's value.
bool asks_for_help(const std::vector<std::string>& arguments) {
  const std::string& last = arguments.back();
  return arguments.size() <= 3 && (last == "--help" || last == "-h" || last == "--version");
}

// Ranks that are all on one node need only shared memory. Open MPI would spend 0.2 s in looking for
// networks, which is half of a small job's time.
void start_mpi_without_idle_networks() {
  constexpr std::array<std::array<const char*, 2>, 2> choices{
      {{"OMPI_MCA_pml", "ob1"}, {"OMPI_MCA_btl", "self,vader"}}};
  const auto size = environment("OMPI_COMM_WORLD_SIZE");
  const bool chooses = size && size == environment("OMPI_COMM_WORLD_LOCAL_SIZE") &&
                       !environment("OMPI_MCA_mtl") && !environment(choices[0][0]) &&
                       !environment(choices[1][0]);
  if (!chooses) return start_mpi();
  for (const auto& [name, value] : choices) setenv(name, value, 1);
  start_mpi();
  for (const auto& [name, value] : choices) unsetenv(name);
}

}  // namespace

MpiStart start_mpi_if_launched(const Launcher& launcher,
                               const std::vector<std::string>& arguments) {
  // A command that a rank runs on the side must not speak for it.
  if (!launcher.needs_mpi()) unsetenv("MRAPP_LAUNCH_EVENTS");
  int callers_mpi = 0;
  MPI_Initialized(&callers_mpi);
  MpiStart start;
  if (callers_mpi == 0 && launcher.needs_mpi()) {
    if (launcher.size() > 0 && asks_for_help(arguments)) {
      if (launcher.rank() > 0) start.exit_status = 0;
      return start;
    }
    tell_launcher("starting");
    start.started = launcher.size() == 0 || Launcher::is_known_to_mpi();
    if (start.started) start_mpi_without_idle_networks();
  }
  const std::string problem = launcher.mismatch();
  if (problem.empty()) return start;
  if (launcher.rank() == 0) {
    print_lines(std::filesystem::path(arguments[0]).filename().string(), problem);
    tell_launcher("unconnected");
  } else {
    // A launcher may end all ranks when one fails, and the first has to speak before that.
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  if (start.started) finish_mpi();
  return {false, static_cast<int>(Status::refused)};
}

}  // namespace mr::detail
