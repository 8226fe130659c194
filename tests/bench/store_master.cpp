// store-master make STORE CHUNKS: writes the metadata of a store of that many chunks, 100 to a
// file. store-master start STORE: does what the master does at a launch on 100 nodes, then
// checkpoints. Prints its seconds until it would serve, and its peak memory in MB.
#include <fmt/format.h>

#include "base/clock.hpp"
#include "store/master/journal.hpp"
#include "store/master/replica_manager.hpp"

namespace {

using namespace mr::detail;
using namespace mr::detail::chunks;

constexpr DiskId disks = 100;

void make(const std::string& store, std::uint64_t chunks) {
  create_store(store, {.chunk_directory = "/unused"});
  Journal journal(store, 10, false);
  journal.begin(0);
  for (std::uint64_t file = 0; file < chunks / 100; ++file) {
    op::Create create{fmt::format("/data/set-{:03}/part-{:05}", file / 100, file), 0, 3};
    for (int chunk = 0; chunk < 100; ++chunk)
      create.chunks.emplace_back(journal.new_number(), 64 * MiB);
    journal.apply(std::move(create));
    if (file % 100 == 0) journal.flush();
  }
  journal.flush();
}

void start(const std::string& store) {
  const double started = steady_seconds();
  Journal journal(store, 10, false);
  const Catalog& catalog = journal.catalog();
  const ChunkId first = catalog.files.begin()->second.chunks.at(0);
  journal.begin(0);
  journal.flush();
  ReplicaManager care(journal.catalog(), disks, journal.position().epoch);
  for (DiskId disk = 0; disk < disks; ++disk) {
    std::vector<ChunkName> held;
    for (std::uint64_t replica = 0; replica < 3; ++replica) {
      for (auto index = (disk + replica) % disks; index < catalog.chunks.size(); index += disks)
        held.push_back({first + index});
    }
    care.report(disk, held);
  }
  const double seconds = steady_seconds() - started;
  care.survey();
  if (!care.advance().copies.empty() || care.good_replicas(first) != 3)
    throw std::logic_error("the replicas do not add up");
  journal.put(join(store, "spare"), to_checkpoint(catalog, 0));
  const std::string status = read_file("/proc/self/status");
  fmt::print("{} {}\n", seconds,
             std::stoul(status.substr(status.find("VmHWM:") + 6)) * 1024 / 1'000'000);
}

}  // namespace

int main(int argc, char** argv) try {
  argc == 4 ? make(argv[2], std::stoull(argv[3])) : start(argv[2]);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
