#pragma once

#include <leveldb/cache.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace mr::detail::tables {

// The blocks of SSTables, and single rows of them, in one budget. Any thread may call.
class BlockCache {
 public:
  explicit BlockCache(std::size_t bytes);

  // Null if it has no memory.
  leveldb::Cache* for_leveldb() const { return cache_.get(); }
  // Once it is full it takes only some of the blocks that are read. One that is read often soon
  // gets in, and the others are spared the cost of entering and leaving.
  bool admits_block(std::size_t size);
  // As SstableCache::find_row.
  bool find_row(std::uint64_t sstables, std::string_view row,
                const std::function<std::string()>& read, std::string& entries);

 private:
  const std::unique_ptr<leveldb::Cache> cache_;
  std::atomic<std::int64_t> room_;
  std::vector<std::atomic<std::uint8_t>> asked_;  // bits of the hashes of recent rows
};

}  // namespace mr::detail::tables
