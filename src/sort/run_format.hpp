// A segment is a sorted sequence of pairs in checksummed blocks. Each key is stored without the
// 4-byte columns that it shares with the key before it. See docs/formats.md.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "mr/detail/numbers.hpp"

namespace mr::detail {

inline constexpr std::size_t column_size = 4;
// In place of a count of shared columns: the key is the same as the one before.
inline constexpr std::uint32_t same_key = UINT32_MAX;

inline constexpr std::size_t block_header_size = 12;  // u32 size, u64 checksum

// The length of the common prefix of two ranges that have read_slack, up to `limit`.
inline std::size_t common_prefix(const char* left, const char* right, std::size_t limit) {
  for (std::size_t at = 0; at < limit; at += 8) {
    const auto differing = load<std::uint64_t>(left + at) ^ load<std::uint64_t>(right + at);
    if (differing != 0) {
      return std::min(limit, at + static_cast<std::size_t>(std::countr_zero(differing)) / 8);
    }
  }
  return limit;
}

// Copies between ranges that have read_slack, and may write as far past the end. Short copies
// take no branch on their size.
inline void copy_with_slack(char* to, const char* from, std::size_t size) {
  std::memcpy(to, from, 32);
  if (size > 32) {
    if (size > 512) {
      std::memcpy(to, from, size);
    } else {
      for (std::size_t at = 32; at < size; at += 32) std::memcpy(to + at, from + at, 32);
    }
  }
}

}  // namespace mr::detail
