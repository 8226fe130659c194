#include "sort/collect/key_sort.hpp"

namespace mr::detail {
namespace {

__uint128_t number_of(const SortEntry& entry) { return __uint128_t{entry.hi} << 64U | entry.lo; }

constexpr int fetched_ahead = 48;

// Counting the smaller entries takes no branch, which on a few beats any cleverer sort.
constexpr std::size_t few = 16;
void sort_few(std::span<SortEntry> entries) {
  std::array<SortEntry, few> unsorted;
  const std::size_t count = entries.size();
  std::copy(entries.begin(), entries.end(), unsorted.begin());
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t smaller = 0;
    for (std::size_t j = 0; j < count; ++j) {
      smaller += number_of(unsorted[j]) < number_of(unsorted[i]) ? 1U : 0U;
    }
    entries[smaller] = unsorted[i];
  }
}

}  // namespace

void KeySorter::sort_entries(std::span<SortEntry> entries) const {
  if (entries.size() <= few) return sort_few(entries);
  vector_sort_(entries.data(), entries.size(), hwy::SortAscending());
}

std::uint32_t KeySorter::common_depth(const Tie& tie) const {
  const Pair first = arena_.at(offset_in(tie.entries[0]));
  std::size_t common = first.key_size - tie.depth;
  for (std::size_t i = 1; i < tie.entries.size() && common > 0; ++i) {
    if (i + fetched_ahead < tie.entries.size())
      arena_.prefetch(offset_in(tie.entries[i + fetched_ahead]) + tie.depth);
    const Pair other = arena_.at(offset_in(tie.entries[i]));
    common = common_prefix(first.key_data + tie.depth, other.key_data + tie.depth,
                           std::min<std::size_t>(common, other.key_size - tie.depth));
  }
  return tie.depth + static_cast<std::uint32_t>(common);
}

void KeySorter::break_open_tie(std::span<SortEntry> entries) {
  ties_.assign(1, {entries, entry_key_bytes});
  while (!ties_.empty()) {
    const Tie tie = ties_.back();
    ties_.pop_back();
    const std::uint32_t depth = common_depth(tie);
    SortEntry* const end = tie.entries.data() + tie.entries.size();
    for (SortEntry& entry : tie.entries) {
      if (end - &entry > fetched_ahead) arena_.prefetch(offset_in((&entry)[fetched_ahead]) + depth);
      entry = make_entry(offset_in(entry), arena_.at(offset_in(entry)), depth);
    }
    sort_entries(tie.entries);
    for (SortEntry* first = tie.entries.data(); first < end;) {
      const std::span inner(first, end_of_tie(first, end));
      if (is_open(inner)) ties_.push_back({inner, depth + entry_key_bytes});
      first += inner.size();
    }
  }
}

}  // namespace mr::detail
