// What a map task leaves: its runs, an index of their segments, and a table of the index's pages.
#pragma once

#include <algorithm>
#include <vector>

#include "base/fs/read_cache.hpp"
#include "base/location.hpp"
#include "mr/detail/probe.hpp"
#include "sort/segment.hpp"
#include "sort/spill_file.hpp"

namespace mr::detail {

struct IndexEntry {
  std::uint32_t partition = 0;
  std::uint32_t largest_block = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// Gathers the index of one output after another, within `memory`. With a small budget and a large R
// it outgrows that, and is then sorted in batches on scratch.
class IndexWriter {
 public:
  explicit IndexWriter(std::size_t memory) : most_(memory / sizeof(IndexEntry)) {}

  void open(SpillFile& file);
  void add(const IndexEntry& entry);
  // Appends the index to the file.
  Location seal();
  std::size_t memory_used() const { return entries_.capacity() * sizeof(IndexEntry); }

 private:
  void spill();
  // Calls `take` with each entry, in order.
  void merge_batches(const auto& take);

  const std::size_t most_;
  SpillFile* file_ = nullptr;
  std::vector<IndexEntry> entries_;
  std::optional<SpillFile> batches_;  // each of most_ entries, but the last
};

struct IndexedSegment : IndexEntry {
  std::uint32_t run = 0;  // its number among the output's segments of that partition
};

// Looks into a sealed output, which must outlive it. It reads only the pages of the index that are
// asked for, since M x R entries need not fit in memory. All calls throw LostData.
class OutputIndex {
 public:
  // Pages grow with the index, so that this much of an output's end always holds their table.
  static constexpr std::size_t tail_size = 8192;
  static std::size_t page_size(std::uint64_t entries) {
    return std::max<std::size_t>(64, entries / 500 + 1) * sizeof(IndexEntry);
  }

  OutputIndex(Origin origin, const Location& location, ReadCache& cache);

  // Of the partitions from `first` up to `end`. Their offsets are in the file.
  std::vector<IndexedSegment> find(std::uint32_t first, std::uint32_t end) const;
  struct Gap {
    std::uint32_t first = 0;
    std::uint32_t end = 0;
  };
  // All the partitions around this one, which has no segment, that have none either.
  Gap gap_around(std::uint32_t partition) const;
  // They point to the location's path.
  std::vector<Segment> segments_of(std::uint32_t partition) const;
  // Checks every byte.
  void verify(Probe& probe) const;

  struct Page {
    std::uint32_t first_partition;
    std::uint32_t last_partition;
    std::uint64_t checksum;
  };

 private:
  std::string_view read(std::uint64_t offset, std::size_t size) const;
  [[noreturn]] void fail() const;

  Origin origin_;
  const Location& location_;
  ReadCache& cache_;
  std::uint64_t index_offset_ = 0;
  std::uint64_t entries_ = 0;
  std::vector<Page> pages_;
};

}  // namespace mr::detail
