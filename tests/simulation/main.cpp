// simulate NAME...      prints a row for each of these scenarios, in simulated time
// simulate page PATH    writes the dashboard of a large job that loses nodes
#include <fmt/format.h>

#include "base/fs/file.hpp"
#include "master/task_coordinator.hpp"
#include "simulation/cluster.hpp"
#include "status/page.hpp"

namespace {

using mr::test::ClusterModel;
using mr::test::Hardware;
using mr::test::Keys;

// Section 5.1 of the MapReduce paper gives two IDE disks, gigabit Ethernet and 4 GB, and 100 to 200
// Gb/s at the root of the network. The speeds of the disks and cores are guesses.
constexpr Hardware of_the_paper{.nodes = 1800,
                                .ranks_per_node = 1,
                                .memory = 1ULL << 30U,
                                .disk = 60e6,
                                .disk_operation = 4e-3,
                                .disk_latency = 8e-3,
                                .network = 150e9 / 8 / 1800,
                                .message = 5e-6,
                                .latency = 100e-6,
                                .file_system = 0,
                                .output_replicas = 2,
                                .map_rate = 40e6,
                                .merge_rate = 25e6,
                                .copy_rate = 500e6,
                                .master_event = 100e-6};

std::map<std::string, ClusterModel> scenarios() {
  std::map<std::string, ClusterModel> all{
      {"paper", {.hardware = of_the_paper, .input = 1e12, .maps = 15'000, .reduces = 4'000}},
      {"128",
       {.hardware = {.nodes = 16, .ranks_per_node = 8, .memory = 64U << 20U},
        .input = 1e9,
        .reduces = 256}}};
  for (const std::uint32_t nodes : {50U, 500U}) {
    const std::string ranks = std::to_string(nodes * Hardware{}.ranks_per_node);
    const Hardware hardware{.nodes = nodes};
    all[ranks + "-random"] = {hardware};
    all[ranks + "-sorted"] = {.hardware = hardware, .keys = Keys::sorted};
    all[ranks + "-skewed"] = {.hardware = hardware, .keys = Keys::skewed};
    all[ranks + "-2G"] = {{.nodes = nodes, .memory = 2ULL << 30U}};
    all[ranks + "-5TBs"] = {{.nodes = nodes, .file_system = 5e12}};
    all[ranks + "-lost-in-map"] = {.hardware = hardware, .killed = nodes / 10, .kill_at = 0.25};
    all[ranks + "-lost-in-reduce"] = {.hardware = hardware, .killed = nodes / 10, .kill_at = 0.85};
    all[ranks + "-slow-disk"] = {.hardware = hardware, .slow_disks = 1};
  }
  return all;
}

void write_page(const std::string& path) {
  using namespace mr::detail;
  const ClusterModel model{.hardware = {.map_rate = 1e6, .merge_rate = 1e4},
                           .input = 1e12,
                           .output_share = 0.001,
                           .maps = 200'000,
                           .reduces = 5'000,
                           .slow_workers = 20,
                           .killed = 5,
                           .kill_at = 0.3};
  const auto result = simulate(model);
  Snapshot snapshot{.report = {.job = "simulated",
                               .maps = to_tally(result.maps),
                               .reduces = to_tally(result.reduces)},
                    .state = "done",
                    .seconds = result.seconds,
                    .history = result.history};
  snapshot.report.workers.resize(model.hardware.nodes * model.hardware.ranks_per_node - 1);
  write_synced(path, to_page(snapshot));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> names(argv + 1, argv + argc);
  if (names.size() == 2 && names[0] == "page") {
    write_page(names[1]);
    return 0;
  }
  for (const std::string& name : names) {
    const ClusterModel model = scenarios().at(name);
    const auto result = simulate(model);
    fmt::print(
        R"({{"name": "{}", "seconds": {:.1f}, "least": {:.1f}, "map_seconds": {:.1f}, "maps": {}, "reduces": {}, "messages": {}, )"
        R"("message_bytes": {:.0f}, "spilled": {:.0f}, "copied": {:.0f}, "disk_operations": {:.0f}, "master_seconds": {:.1f}}})"
        "\n",
        name, result.seconds, model.least_seconds(), result.map_seconds, result.maps.total,
        result.reduces.total, result.messages, result.message_bytes, result.spilled, result.copied,
        result.disk_operations, result.master_seconds);
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "simulate: {}\n", error.what());
  return 1;
}
