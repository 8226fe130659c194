#pragma once

#include <algorithm>
#include <cstdint>

#include "base/buffer.hpp"

namespace mr::detail {

// How a worker's --memory is shared out. The largest sums are a map that is redone while
// partitions wait (record x 2, sort, partitions, round x 2) and a reduce (record x 3, merge,
// partitions, round x 2).
struct Budget {
  static constexpr std::uint64_t minimum = 1 * MiB;

  std::uint64_t total = minimum;
  bool scratch_in_memory = false;  // on tmpfs, files take a quarter

  // One input record, and one emitted key or value. Sizes inside a run are 32 bits.
  std::size_t record() const { return std::min(total / 8, 512 * MiB); }
  // Pairs waiting to be sorted. More than this gains nothing.
  std::size_t sort() const { return std::min(total / 8 * (scratch_in_memory ? 2 : 3), 256 * MiB); }
  // Partitions that have arrived and wait for reduce.
  std::size_t partitions() const { return total / (scratch_in_memory ? 8 : 4); }
  // The read buffers of one merge.
  std::size_t merge() const { return partitions(); }
  // Files on scratch.
  std::uint64_t scratch() const { return scratch_in_memory ? total / 4 : UINT64_MAX / 2; }
  // What one round of the exchange sends, and what it receives.
  std::size_t round() const { return std::min(total / 32, 8 * MiB); }
  // One read or write: small enough to stay in the CPU's cache.
  std::size_t transfer() const { return std::min(total / 64, 256 * KiB); }
  // The unit of checksums in a run.
  std::size_t block() const { return std::min(total / 256, 32 * KiB); }
};

}  // namespace mr::detail
