// A stable sort of the pairs in an arena, by key, eleven bytes at a time.
#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <cstdint>
#include <span>
#include <vector>

#include "sort/collect/arena.hpp"

namespace mr::detail {

// From the top: 11 bytes of key, how many of them are real (12 if more follow), and the pair's
// offset. Sorting entries as numbers so keeps equal keys in the order they came.
using SortEntry = hwy::uint128_t;

inline constexpr std::uint32_t entry_key_bytes = 11;

inline SortEntry make_entry(std::uint32_t offset, const Pair& pair, std::uint32_t depth) {
  const std::uint32_t left = std::min(pair.key_size - depth, entry_key_bytes + 1);
  static constexpr auto masks = [] {
    std::array<SortEntry, entry_key_bytes + 2> all{};
    for (std::uint32_t size = 1; size < all.size(); ++size) {
      const __uint128_t mask = ~__uint128_t{0} << (128 - 8 * std::min(size, entry_key_bytes));
      all[size] = {static_cast<std::uint64_t>(mask), static_cast<std::uint64_t>(mask >> 64U)};
    }
    return all;
  }();
  const char* key = pair.key_data + depth;
  return {(swap_bytes(load<std::uint64_t>(key + 8)) & masks[left].lo) | std::uint64_t{left} << 32U |
              offset,
          swap_bytes(load<std::uint64_t>(key)) & masks[left].hi};
}

inline std::uint32_t offset_in(const SortEntry& entry) {
  return static_cast<std::uint32_t>(entry.lo);
}

// The end of the entries from `first` on that it cannot be told from.
inline SortEntry* end_of_tie(SortEntry* first, const SortEntry* end) {
  SortEntry* next = first + 1;
  while (next < end && ((next->hi ^ first->hi) | (next->lo ^ first->lo) >> 32U) == 0) ++next;
  return next;
}

class KeySorter {
 public:
  explicit KeySorter(const Arena& arena) : arena_(arena) {}

  // Orders entries by the bytes they hold, which may leave ties.
  void sort_entries(std::span<SortEntry> entries) const;

  // Orders a tie of entries made at depth 0 by the rest of their keys. Only their offsets are of
  // use afterwards.
  void break_tie(std::span<SortEntry> tie) {
    if (is_open(tie)) break_open_tie(tie);
  }

 private:
  struct Tie {
    std::span<SortEntry> entries;
    std::uint32_t depth;
  };

  static bool is_open(std::span<SortEntry> tie) {
    return tie.size() > 1 && (tie[0].lo >> 32U & 0xffU) > entry_key_bytes;
  }
  void break_open_tie(std::span<SortEntry> entries);
  std::uint32_t common_depth(const Tie& tie) const;

  const Arena& arena_;
  hwy::Sorter vector_sort_;
  std::vector<Tie> ties_;
};

}  // namespace mr::detail
