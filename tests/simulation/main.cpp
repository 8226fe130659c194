// Prints what dead and slow workers cost at the scale of the MapReduce paper, in simulated time.
// Given a path, it writes the dashboard of such a job there instead.
#include <fmt/format.h>

#include "base/fs/file.hpp"
#include "master/task_coordinator.hpp"
#include "simulation/cluster.hpp"
#include "status/page.hpp"

namespace {

using mr::test::ClusterModel;

void write_page(const std::string& path) {
  using namespace mr::detail;
  const auto result = simulate(ClusterModel{.stragglers = 20, .killed = 200, .kill_at = 0.3});
  Snapshot snapshot{.report = {.job = "simulated",
                               .maps = to_tally(result.maps),
                               .reduces = to_tally(result.reduces)},
                    .state = "done",
                    .seconds = result.seconds,
                    .history = result.history};
  snapshot.report.workers.resize(ClusterModel{}.workers);
  write_synced(path, to_page(snapshot));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) {
    write_page(argv[1]);
    return 0;
  }
  const ClusterModel usual;
  const double base = simulate(usual).seconds;
  fmt::print(
      "| Simulated: M = {}, R = {}, {} workers | Seconds | Against the first |\n|---|---|---|\n",
      usual.maps, usual.reduces, usual.workers);
  const auto show = [&](const char* name, const ClusterModel& model) {
    const double seconds = simulate(model).seconds;
    fmt::print("| {} | {:.0f} | {:+.1f}% |\n", name, seconds, 100 * (seconds / base - 1));
  };
  show("Undisturbed", usual);
  show("200 killed a third of the way through the maps",
       {.killed = 200, .kill_at = usual.maps / 3.0 / (usual.maps + usual.reduces)});
  show("20 are ten times slower", {.stragglers = 20});
  show("The same with `--no-backups`", {.backups = false, .stragglers = 20});
  // Not getrusage(), whose peak includes that of the process that started this one.
  const std::string status = mr::detail::read_file("/proc/self/status");
  fmt::print("\nPeak memory of the scheduler and the simulated workers: {} MiB\n",
             std::stoul(status.substr(status.find("VmHWM:") + 6)) / 1024);
}
