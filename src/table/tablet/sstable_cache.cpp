#if MR_TABLES

#include <list>
#include <mutex>

#include "base/host/limits.hpp"
#include "table/tablet/sstable_format.hpp"

namespace mr::detail::tables {
namespace {

// LevelDB's own cache has 16 equal shards, in which a large index would not fit.
class RecentSstables final : public SstableCache {
 public:
  RecentSstables(Directory directory, std::size_t index_memory, std::size_t block_memory)
      : directory_(std::move(directory)),
        capacity_(index_memory),
        blocks_(std::make_shared<BlockCache>(block_memory)) {}

  std::shared_ptr<const SstableReader> open(const Sstable& sstable) override {
    std::unique_lock lock(mutex_);
    if (const auto found = places_.find({sstable.file, sstable.offset}); found != places_.end()) {
      recent_.splice(recent_.begin(), recent_, found->second);
      return found->second->reader;
    }
    lock.unlock();
    auto reader = open_sstable(directory_.data(sstable.file), sstable, blocks_);
    lock.lock();
    if (places_.contains({sstable.file, sstable.offset})) return reader;
    const Entry& added =
        recent_.emplace_front(Entry{sstable.file, sstable.offset, sstable.index_size, reader});
    places_[{added.file, added.offset}] = recent_.begin();
    for (used_ += added.size;
         recent_.size() > 1 && (used_ > capacity_ || recent_.size() > most_open_);)
      erase(std::prev(recent_.end()));
    return reader;
  }

  bool find_row(std::uint64_t sstables, std::string_view row,
                const std::function<std::string()>& read, std::string& entries) override {
    return blocks_->find_row(sstables, row, read, entries);
  }

  void close(const Sstable& sstable) override {
    const std::lock_guard lock(mutex_);
    if (const auto found = places_.find({sstable.file, sstable.offset}); found != places_.end())
      erase(found->second);
  }

 private:
  struct Entry {
    std::string file;
    std::uint64_t offset;
    std::size_t size;
    std::shared_ptr<const SstableReader> reader;
  };

  void erase(std::list<Entry>::iterator entry) {
    used_ -= entry->size;
    places_.erase({entry->file, entry->offset});
    recent_.erase(entry);
  }

  const Directory directory_;
  const std::size_t capacity_;
  const std::size_t most_open_ = open_file_limit() / 2;
  const std::shared_ptr<BlockCache> blocks_;
  std::mutex mutex_;  // for what follows
  std::list<Entry> recent_;
  std::map<std::pair<std::string_view, std::uint64_t>, std::list<Entry>::iterator> places_;
  std::size_t used_ = 0;
};

}  // namespace

std::shared_ptr<SstableCache> SstableCache::make(Directory directory, std::size_t index_memory,
                                                 std::size_t block_memory) {
  return std::make_shared<RecentSstables>(std::move(directory), index_memory, block_memory);
}

}  // namespace mr::detail::tables

#endif
