#pragma once

#include <algorithm>
#include <cstdint>

#include "base/buffer.hpp"

namespace mr::detail {

// How a worker's --memory is shared out. The largest sums are a map that is redone while
// partitions wait (record x 2, sort, partitions, messages x 2) and a reduce (record x 3, merge,
// partitions, messages x 2).
struct Budget {
  static constexpr std::uint64_t minimum = 1 * MiB;

  std::uint64_t total = minimum;
  bool scratch_in_memory = false;  // on tmpfs, files take a quarter
  std::uint32_t reducers = 1;

  // One input record, and one emitted key or value. Sizes inside a run are 32 bits.
  std::size_t record() const { return std::min(total / 8, 512 * MiB); }
  // Pairs waiting to be sorted. More than 256 MiB gains nothing, unless so many partitions share it
  // that their segments would be tiny.
  std::size_t sort() const {
    return std::min(record() + merge(), std::clamp(16 * KiB * reducers, 256 * MiB, GiB));
  }
  // Partitions that have arrived and wait for reduce: a quarter, and all that the shares with a
  // limit leave over.
  std::size_t partitions() const {
    return scratch_in_memory ? total / 8 : total - 3 * record() - merge() - 2 * messages();
  }
  // Small partitions are fetched this much at a time.
  std::size_t small_fetch() const { return std::min(partitions() / 3, 16 * MiB); }
  // The read buffers of one merge.
  std::size_t merge() const {
    return std::min(total / (scratch_in_memory ? 8 : 4), std::max(total / 16, 256 * MiB));
  }
  // Files on scratch.
  std::uint64_t scratch() const { return scratch_in_memory ? total / 4 : UINT64_MAX / 2; }
  // The shuffle's messages on their way out, and as much again for those on their way in.
  std::size_t messages() const { return std::min(total / 16, 128 * MiB); }
  // One read or write: small enough to stay in the CPU's cache.
  std::size_t transfer() const { return std::min(total / 64, 256 * KiB); }
  // The unit of checksums in a run.
  std::size_t block() const { return std::min(total / 256, 32 * KiB); }
};

}  // namespace mr::detail
