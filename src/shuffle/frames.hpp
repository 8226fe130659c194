// A message of the shuffle is a MessageHead, and then frames, each followed by its bytes.
#pragma once

#include <algorithm>

#include "base/budget.hpp"

namespace mr::detail {

struct MessageHead {
  std::uint32_t fetch = 0;
  std::uint32_t is_last = 0;  // from this source
  // In the last: how many map outputs were sent whole. The reducer so knows whether it has them
  // all.
  std::uint64_t outputs = 0;
};

struct Frame {
  enum class Kind : std::uint32_t {
    small,      // a whole segment
    first,      // the first piece of a larger one
    next,       // another piece of that
    reference,  // a FileRange of the reducer's own site, which it reads in place
  };

  Kind kind = Kind::small;
  std::uint32_t size = 0;
  std::uint32_t partition = 0;
  std::uint32_t task = 0;
  std::uint64_t attempt = 0;
  std::uint32_t run = 0;
  std::uint32_t largest_block = 0;
};

struct FileRange {
  std::uint64_t file = 0;  // in SiteOutputs::files
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// It is cheaper to read past this much than to read twice.
inline constexpr std::uint64_t widest_gap = 16 * KiB;
// Fetches this close share a read of an index.
inline constexpr std::uint32_t widest_gap_in_partitions = 64;

// Up to this size, a segment is too small to be read from a disk by itself.
inline std::size_t small_segment(const Budget& budget) {
  return std::min(budget.messages() / 16, 64 * KiB);
}

// Two fetches share the memory for partitions: one that is being reduced, and the next.
// The first may take this much.
inline std::size_t share_of_a_fetch(std::size_t memory) { return memory * 3 / 4; }

}  // namespace mr::detail
