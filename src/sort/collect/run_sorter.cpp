#include "sort/collect/run_sorter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/checksum.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t lookahead = 24;
constexpr std::size_t most_fetched = 4096;  // of the pairs of a tie, before it is broken

std::uint32_t hash_partition(std::string_view key, std::uint32_t partitions) {
  return static_cast<std::uint32_t>((checksum(key) >> 32U) * partitions >> 32U);
}

}  // namespace

RunSorter::RunSorter(const Budget& budget, const Arena& arena, std::size_t max_pairs)
    : arena_(arena),
      combined_limit_(budget.record() / 8),
      sorter_(arena),
      writer_(budget),
      index_(budget.sort() / 16),
      entries_(max_pairs * sizeof(SortEntry)),
      partitions_(max_pairs * sizeof(std::uint32_t)) {}

void RunSorter::open(const RunTarget& target, SpillFile& file) {
  target_ = &target;
  index_.open(file);
  positions_.assign(1, {0, 0});
  writer_.open(file);
}

Location RunSorter::seal() {
  writer_.flush();
  return index_.seal();
}

void RunSorter::shrink_to(std::size_t pairs) {
  entries_.release_from(pairs * sizeof(SortEntry));
  partitions_.release_from(pairs * sizeof(std::uint32_t));
}

void RunSorter::set_position(std::uint64_t position) {
  if (positions_.back().first == arena_.size()) positions_.pop_back();
  positions_.emplace_back(arena_.size(), position);
}

inline std::uint32_t RunSorter::partition_of(const Pair& pair, std::uint64_t position) {
  const std::uint32_t partitions = target_->partitions;
  if (!target_->partition) {
    if (partitions == 1) return 0;
    std::string_view key = pair.key();
    if (target_->group) {
      subject_ = pair;
      target_->group(key, group_);
      const std::size_t size = group_.size();
      key = {group_.append(read_slack, '\0').data(), size};
    }
    if (target_->ranges != nullptr) return target_->ranges->find(key, position);
    return hash_partition(key, partitions);
  }
  subject_ = pair;
  const std::size_t partition = target_->partition(pair.key(), partitions);
  if (partition >= partitions) {
    throw std::out_of_range(
        fmt::format("it returned {}, which is not below {}, the number of "
                    "partitions",
                    static_cast<std::ptrdiff_t>(partition), partitions));
  }
  return static_cast<std::uint32_t>(partition);
}

void RunSorter::scatter() {
  auto& next = partition_ends_;
  next.assign(target_->partitions, 0);
  auto* partition = partitions_.as<std::uint32_t>();
  if (target_->partition || target_->group) target_->probe->enter(Step::partition);
  positions_.emplace_back(SIZE_MAX, 0);
  const auto* from = positions_.data();
  arena_.for_each([&](std::uint32_t offset, const Pair& pair) {
    while (from[1].first <= offset) ++from;
    ++next[*partition++ = partition_of(pair, from->second)];
  });
  positions_ = {{0, positions_[positions_.size() - 2].second}};
  target_->probe->enter(Step::engine);

  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
  partition = partitions_.as<std::uint32_t>();
  auto* const entries = entries_.as<SortEntry>();
  arena_.for_each([&](std::uint32_t offset, const Pair& pair) {
    entries[next[*partition++]++] = make_entry(offset, pair, 0);
  });
}

void RunSorter::write_run(bool distinct) {
  if (arena_.count() == 0) return;
  target_->probe->look_at(&subject_);
  scatter();
  std::uint32_t begin = 0;
  for (std::uint32_t partition = 0; partition < target_->partitions; ++partition) {
    const std::uint32_t end = partition_ends_[partition];
    if (begin == end) continue;
    target_->probe->beat();
    write_segment({entries_.as<SortEntry>() + begin, end - begin},
                  target_->combiner != nullptr && !distinct);
    end_segment(partition);
    begin = end;
  }
  if (target_->partition && target_->group) write_witnesses();
}

void RunSorter::end_segment(std::uint32_t partition) {
  const SegmentRange range = writer_.end_segment();
  index_.add({partition, range.largest_block, range.offset, range.size});
}

inline void RunSorter::write_pair(std::string_view key, std::string_view value) {
  std::uint32_t shared = 0;
  if (last_key_.data() != nullptr) {
    const std::size_t common =
        common_prefix(last_key_.data(), key.data(), std::min(last_key_.size(), key.size()));
    shared = common == key.size() ? same_key : static_cast<std::uint32_t>(common / column_size);
  }
  last_key_ = key;
  writer_.add(shared, key, value);
}

// No one task sees whether the user's partitioner keeps a group together. So one key of each group
// in each partition also goes, with no value, to the partition of the group's hash, to be compared.
void RunSorter::write_witnesses() {
  // Each witness takes the place of an entry that has been read: hi is its partition, lo its pair.
  auto* const entries = entries_.as<SortEntry>();
  SortEntry* end = entries;
  std::string last_group;
  target_->probe->enter(Step::partition);
  for (std::uint32_t partition = 0, index = 0; partition < target_->partitions; ++partition) {
    for (const std::uint32_t first = index; index < partition_ends_[partition]; ++index) {
      const std::uint32_t offset = offset_in(entries[index]);
      subject_ = arena_.at(offset);
      target_->group(subject_.key(), group_);
      if (index != first && group_ == last_group) continue;
      const std::uint32_t judge = hash_partition(group_, target_->partitions);
      if (judge != partition) *end++ = {.lo = offset, .hi = judge};
      last_group.swap(group_);
    }
  }
  target_->probe->enter(Step::engine);
  const auto key_of = [&](const SortEntry& witness) {
    return arena_.at(static_cast<std::uint32_t>(witness.lo)).key();
  };
  std::sort(entries, end, [&](const SortEntry& left, const SortEntry& right) {
    return left.hi != right.hi ? left.hi < right.hi : key_of(left) < key_of(right);
  });
  for (const SortEntry* next = entries; next < end;) {
    const std::uint64_t partition = next->hi;
    target_->probe->beat();
    for (last_key_ = {}; next < end && next->hi == partition; ++next) {
      const std::string_view key = key_of(*next);
      write_pair(key, key.substr(0, 0));
    }
    end_segment(static_cast<std::uint32_t>(partition));
  }
}

// GCC drops a call that does nothing but prefetch.
[[gnu::always_inline]] inline void RunSorter::fetch_after(const SortEntry& entry,
                                                          const SortEntry* end) const {
  if (static_cast<std::size_t>(end - &entry) <= 2 * lookahead) return;
  const std::uint32_t offset = offset_in((&entry)[2 * lookahead]);
  arena_.prefetch(offset);
  arena_.prefetch(offset + 64);
}

// Ties are broken just before they are written, while their pairs are in the cache.
void RunSorter::write_segment(std::span<SortEntry> entries, bool combine) {
  // The cache lines that a usual pair may touch.
  const std::size_t reach = std::min<std::size_t>(arena_.size() / arena_.count() + 64, 320);
  sorter_.sort_entries(entries);
  last_key_ = {};
  SortEntry* const end = entries.data() + entries.size();
  const SortEntry* fetched = entries.data();
  for (SortEntry* first = entries.data(); first < end;) {
    const std::span tie(first, end_of_tie(first, end));
    const std::size_t ahead = std::min<std::size_t>(tie.size(), most_fetched) + lookahead;
    fetched = std::max<const SortEntry*>(fetched, first);
    for (; fetched < end && static_cast<std::size_t>(fetched - first) < ahead; ++fetched) {
      for (std::uint32_t at = 0; at < reach; at += 64) arena_.prefetch(offset_in(*fetched) + at);
    }
    sorter_.break_tie(tie);
    if (combine && tie.size() > 1) {
      write_combined(tie);
    } else {
      for (const SortEntry& entry : tie) {
        if (tie.size() > most_fetched) fetch_after(entry, end);
        const Pair pair = arena_.at(offset_in(entry));
        write_pair(pair.key(), pair.value());
      }
    }
    first += tie.size();
  }
}

void RunSorter::write_combined(std::span<const SortEntry> entries) {
  Combiner& combiner = *target_->combiner;
  for (std::size_t next = 0; next < entries.size();) {
    subject_ = arena_.at(offset_in(entries[next++]));
    // A value that grows as it is combined must stay far below the limit on a record.
    std::size_t taken = subject_.value_size;
    bool started = false;
    for (; next < entries.size(); ++next) {
      if (entries.size() > most_fetched)
        fetch_after(entries[next], entries.data() + entries.size());
      const Pair pair = arena_.at(offset_in(entries[next]));
      taken += pair.value_size;
      if (pair.key() != subject_.key() || taken > combined_limit_) break;
      target_->probe->enter(Step::combine);
      if (!std::exchange(started, true)) combiner.start(subject_.value());
      combiner.add(pair.value());
    }
    std::string_view value = subject_.value();
    if (started) {
      combined_.assign(combiner.result()).append(read_slack, '\0');
      value = {combined_.data(), combined_.size() - read_slack};
      target_->probe->enter(Step::engine);
    }
    write_pair(subject_.key(), value);
  }
}

}  // namespace mr::detail
