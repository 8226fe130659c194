#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace mr::detail {

// How the workers are arranged for the shuffle. A site is the workers of one node, which can read
// each other's files. A column has a worker of every site, so its members can reach all map output
// among themselves, and no column ever talks to another.
struct Topology {
  Topology() = default;
  // `nodes` has a number for each worker, which is the same for those of one node.
  explicit Topology(std::span<const std::uint64_t> nodes);
  // One column, and a site for each worker.
  static Topology flat(std::uint32_t workers);

  std::vector<std::uint32_t> site_of;               // by worker
  std::vector<std::uint32_t> column_of;             // by worker
  std::vector<std::vector<std::uint32_t>> sites;    // their workers, in order
  std::vector<std::vector<std::uint32_t>> columns;  // the same
};

}  // namespace mr::detail
