#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/budget.hpp"
#include "mr/detail/job_spec.hpp"
#include "sort/collect/arena.hpp"
#include "sort/collect/key_sort.hpp"
#include "sort/collect/range_partition.hpp"
#include "sort/map_output.hpp"
#include "sort/run_writer.hpp"

namespace mr::detail {

// What the pairs of one map task are sorted with and into.
struct RunTarget {
  std::uint32_t partitions = 1;
  Partitioner partition;                   // if empty, `ranges`
  const RangePartition* ranges = nullptr;  // if null, the hash
  Grouper group;                           // if set, what the ranges or the hash are of
  Combiner* combiner = nullptr;
  Probe* probe = nullptr;
};

// Turns an arena of pairs into a run: one sorted segment for each partition that has any.
class RunSorter {
 public:
  static constexpr std::size_t bytes_per_pair = sizeof(SortEntry) + sizeof(std::uint32_t);

  RunSorter(const Budget& budget, const Arena& arena, std::size_t max_pairs);

  void open(const RunTarget& target, SpillFile& file);
  // The pairs added from now on come from this position of the joined input, or soon after.
  void set_position(std::uint64_t position);
  // With `distinct`, no key is there twice.
  void write_run(bool distinct);
  Location seal();
  std::size_t index_bytes() const { return index_.memory_used(); }
  // Gives back the memory that more pairs than this took.
  void shrink_to(std::size_t pairs);

 private:
  std::uint32_t partition_of(const Pair& pair, std::uint64_t position);
  void scatter();
  void end_segment(std::uint32_t partition);
  void write_witnesses();
  void write_segment(std::span<SortEntry> entries, bool combine);
  void fetch_after(const SortEntry& entry, const SortEntry* end) const;
  void write_combined(std::span<const SortEntry> entries);
  void write_pair(std::string_view key, std::string_view value);

  const Arena& arena_;
  const std::size_t combined_limit_;
  KeySorter sorter_;
  RunWriter writer_;
  IndexWriter index_;
  Buffer entries_;     // of SortEntry, grouped by partition
  Buffer partitions_;  // of u32, one for each pair
  std::vector<std::uint32_t> partition_ends_;

  const RunTarget* target_ = nullptr;
  std::string_view last_key_;  // null at the start of a segment
  Pair subject_;
  std::string combined_;
  std::string group_;
  std::vector<std::pair<std::size_t, std::uint64_t>> positions_;  // from each offset in the arena
};

}  // namespace mr::detail
