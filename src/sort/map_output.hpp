// The file that a map task leaves: its runs, then an index of their segments.
#pragma once

#include <cstdint>
#include <vector>

#include "base/fs/file_cache.hpp"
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

// Appends the index, closes the file and keeps it.
Location seal_map_output(SpillFile& file, std::vector<IndexEntry>& index);

// A sealed output. The index stays on disk, since M x R entries need not fit in memory. It does
// not change, so any thread may read it. All calls throw LostData.
class StoredOutput {
 public:
  StoredOutput(Origin origin, Location location);

  Origin origin() const { return origin_; }
  const Location& location() const { return location_; }

  // Appends this output's segments of a partition; they point into this object.
  void find(std::uint32_t partition, FileCache& files, std::vector<Segment>& segments) const;
  // Checks every block.
  void verify(Probe& probe) const;

 private:
  struct Page {
    std::uint32_t first_partition;
    std::uint32_t last_partition;
    std::uint64_t checksum;
  };

  void read(FileCache& files, std::uint64_t offset, void* to, std::size_t size) const;
  [[noreturn]] void fail() const;

  Origin origin_;
  Location location_;
  std::uint64_t index_offset_ = 0;
  std::uint64_t entries_ = 0;
  std::uint32_t largest_block_ = 0;
  std::vector<Page> pages_;
};

}  // namespace mr::detail
