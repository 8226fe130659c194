#include "cli/mpi_start.hpp"

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>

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
    if (start.started) start_mpi();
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
