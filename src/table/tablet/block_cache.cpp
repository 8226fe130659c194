#if MR_TABLES

#include "table/tablet/block_cache.hpp"

#include <random>

#include "base/checksum.hpp"
#include "base/fields.hpp"

namespace mr::detail::tables {

BlockCache::BlockCache(std::size_t bytes)
    : cache_(bytes == 0 ? nullptr : leveldb::NewLRUCache(bytes)),
      room_(static_cast<std::int64_t>(bytes)),
      asked_(bytes / 128) {}

bool BlockCache::admits_block(std::size_t size) {
  thread_local std::minstd_rand random;
  return (room_ > 0 && (room_ -= static_cast<std::int64_t>(size)) > 0) || random() % 8 == 0;
}

bool BlockCache::find_row(std::uint64_t sstables, std::string_view row,
                          const std::function<std::string()>& read, std::string& entries) {
  if (asked_.empty()) return false;
  const std::uint64_t hash = checksum(row) ^ sstables;
  const auto mark = static_cast<std::uint8_t>(hash >> 56U);
  std::atomic<std::uint8_t>& asked = asked_[hash % asked_.size()];
  if (asked.load(std::memory_order_relaxed) != mark)
    return asked.store(mark, std::memory_order_relaxed), false;

  // A block's key starts with a small number, which a checksum is all but sure not to be.
  thread_local std::string key;
  key.clear();
  put_number(key, sstables);
  key += row;
  leveldb::Cache::Handle* handle = cache_->Lookup(key);
  if (handle == nullptr) {
    constexpr std::size_t overhead = 160;
    auto* const made = new std::string(read());
    handle = cache_->Insert(key, made, made->capacity() + key.size() + overhead,
                            [](const leveldb::Slice& /*key*/, void* value) {
                              delete static_cast<std::string*>(value);
                            });
  }
  const auto release = [&](leveldb::Cache::Handle* held) { cache_->Release(held); };
  const std::unique_ptr<leveldb::Cache::Handle, decltype(release)> held(handle, release);
  entries = *static_cast<const std::string*>(cache_->Value(handle));
  return true;
}

}  // namespace mr::detail::tables

#endif
