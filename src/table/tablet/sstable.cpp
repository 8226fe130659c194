#include "table/tablet/sstable.hpp"

#include "base/errors.hpp"

#if MR_TABLES

#include <fmt/format.h>
#include <leveldb/env.h>
#include <leveldb/filter_policy.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

#include <list>
#include <mutex>

#include "base/checksum.hpp"
#include "base/host/limits.hpp"
#include "base/text.hpp"
#include "rpc/fault.hpp"
#include "table/tablet/block_cache.hpp"

namespace mr::detail::tables {
namespace {

leveldb::Slice slice_of(std::string_view bytes) { return {bytes.data(), bytes.size()}; }
std::string_view view_of(const leveldb::Slice& slice) { return {slice.data(), slice.size()}; }

const leveldb::FilterPolicy& bloom() {
  static const leveldb::FilterPolicy* const policy = leveldb::NewBloomFilterPolicy(10);
  return *policy;
}

// Of the rows from this one up to the next filter's. What it holds is their checksums.
struct RowFilter {
  std::string first_row;
  std::string bits;
  MR_FIELDS(first_row, bits)
};

struct RowIndex {
  std::vector<RowFilter> filters;
  std::vector<std::string> samples;  // at which a tablet may be split
  MR_FIELDS(filters, samples)
};

struct SstableFooter {
  std::uint64_t table_size = 0;  // LevelDB's part
  std::uint64_t sum = 0;         // of the filters, and of LevelDB's footer, which has none
  std::array<char, 8> magic{'M', 'R', 'S', 'S', 'T', ' ', '1', '\n'};
};
constexpr std::size_t leveldb_footer_size = 48;

// LevelDB is built without exceptions, so none may pass through it.
leveldb::Status guarded(std::exception_ptr& failure, const auto& work) {
  try {
    if (!failure) work();
  } catch (...) {
    failure = std::current_exception();
  }
  return failure ? leveldb::Status::IOError("") : leveldb::Status::OK();
}

class LevelWriter final : public SstableWriter, leveldb::WritableFile {
 public:
  LevelWriter(File& file, std::uint64_t offset, const Schema& schema, const FamilySchema& family)
      : file_(file),
        made_{.family = family.id, .offset = offset},
        sample_span_(schema.tablet_size / 256),
        builder_(options_for(schema, family), this) {}
  ~LevelWriter() override {
    if (made_.share == 0) builder_.Abandon();
  }

  void add(std::string_view key, std::string_view value) override {
    if (row_.empty() || !key.starts_with(row_)) start_row(key.substr(0, end_of_text(key, 0)));
    builder_.Add(slice_of(key), slice_of(value));
    if (failure_) std::rethrow_exception(failure_);
  }

  Sstable finish() override {
    end_filter();
    made_.share = 1;
    builder_.Flush();
    const std::uint64_t blocks_size = builder_.FileSize();
    builder_.Finish();
    if (failure_) std::rethrow_exception(failure_);
    const std::string filters = to_bytes(rows_);
    const SstableFooter footer{builder_.FileSize(), checksum_joined({last_bytes_, filters})};
    pending_.append(filters).append(reinterpret_cast<const char*>(&footer), sizeof footer);
    write_pending();
    made_.checksum = sum_.value();
    made_.entries = builder_.NumEntries();
    made_.share = made_.size;
    // On disk the index may be compressed. In memory each block costs it a key and some 20 bytes.
    made_.index_size =
        std::max(made_.size - blocks_size, filters.size() + blocks_ * (row_.size() + 20));
    decode_key_text(rows_.filters.front().first_row, made_.rows.start);
    decode_key_text(row_, made_.rows.end);
    made_.rows.end += '\0';
    return made_;
  }

 private:
  // Tiny tablets need tiny blocks, by which their shares of an SSTable are measured.
  static leveldb::Options options_for(const Schema& schema, const FamilySchema& family) {
    leveldb::Options options;
    options.block_size = std::min<std::size_t>(4 * KiB, schema.tablet_size / 16);
    options.compression =
        family.rules.compressed ? leveldb::kSnappyCompression : leveldb::kNoCompression;
    return options;
  }

  void start_row(std::string_view row) {
    constexpr std::size_t most_in_a_filter = 65536;
    if (hashes_.size() == most_in_a_filter) end_filter();
    if (hashes_.empty()) rows_.filters.push_back({std::string(row)});
    if (builder_.FileSize() >= next_sample_) {
      rows_.samples.emplace_back(row);
      next_sample_ = builder_.FileSize() + sample_span_;
    }
    hashes_.push_back(checksum(row_ = row));
  }

  void end_filter() {
    std::vector<leveldb::Slice> keys;
    keys.reserve(hashes_.size());
    for (const std::uint64_t& hash : hashes_)
      keys.emplace_back(reinterpret_cast<const char*>(&hash), sizeof hash);
    if (!keys.empty())
      bloom().CreateFilter(keys.data(), static_cast<int>(keys.size()), &rows_.filters.back().bits);
    hashes_.clear();
  }

  void write_pending() {
    sum_.add(pending_);
    file_.write(pending_);
    if (made_.size / (4 * MiB) != (made_.size + pending_.size()) / (4 * MiB))
      file_.start_writeback();
    made_.size += pending_.size();
    pending_.clear();
  }

  leveldb::Status Append(const leveldb::Slice& bytes) override {
    return guarded(failure_, [&] {
      if (bytes.size() == leveldb_footer_size) last_bytes_ = view_of(bytes);
      if (pending_.append(view_of(bytes)).size() >= 256 * KiB) write_pending();
    });
  }
  leveldb::Status Flush() override { return ++blocks_, leveldb::Status::OK(); }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Sync() override { return {}; }

  File& file_;
  Sstable made_;
  const std::uint64_t sample_span_;
  std::uint64_t next_sample_ = 0;
  std::uint64_t blocks_ = 0;
  std::string pending_;
  std::string last_bytes_;
  RunningChecksum sum_;
  std::exception_ptr failure_;
  std::string row_;
  std::vector<std::uint64_t> hashes_;
  RowIndex rows_;
  leveldb::TableBuilder builder_;
};

// What one source has read ahead. LevelDB does not tell a file which of its iterators is reading.
struct ReadState {
  std::size_t most = 0;
  std::string ahead;
  std::uint64_t ahead_offset = 0;
  std::uint64_t next_offset = 0;
  std::uint64_t run = 0;  // bytes in a row
  std::exception_ptr failure;
};
thread_local ReadState* read_state = nullptr;

class LevelReader final : public SstableReader, leveldb::RandomAccessFile {
 public:
  LevelReader(const std::string& path, const Sstable& sstable, std::shared_ptr<BlockCache> blocks)
      : sstable_(sstable),
        blocks_(std::move(blocks)),
        file_(file_system_of(path)->open(path, nullptr)),
        is_shared_(scheme_of(path).empty()) {
    if (file_->status().size < sstable.offset + sstable.size) fail("it is cut short");
    const std::uint64_t end = sstable.size - sizeof(SstableFooter);
    const auto footer = load<SstableFooter>(read(end, sizeof(SstableFooter)).data());
    if (footer.magic != SstableFooter{}.magic || footer.table_size > end ||
        footer.table_size < leveldb_footer_size) {
      fail("its footer is wrong");
    }
    const std::uint64_t summed = footer.table_size - leveldb_footer_size;
    const std::string bytes = read(summed, end - summed);
    if (checksum(bytes) != footer.sum) fail("its filters fail their checksum");
    rows_ = from_bytes<RowIndex>(std::string_view(bytes).substr(leveldb_footer_size));

    leveldb::Options options;
    options.paranoid_checks = true;
    options.block_cache = blocks_->for_leveldb();
    ReadState state;
    read_state = &state;
    leveldb::Table* table = nullptr;
    check(leveldb::Table::Open(options, this, footer.table_size, &table), state);
    table_.reset(table);
  }

  bool may_hold(std::string_view row) const override {
    const auto after =
        std::ranges::upper_bound(rows_.filters, row, std::less<>{}, &RowFilter::first_row);
    const std::uint64_t hash = checksum(row);
    return after != rows_.filters.begin() &&
           bloom().KeyMayMatch({reinterpret_cast<const char*>(&hash), sizeof hash}, after[-1].bits);
  }

  std::unique_ptr<Source> source(std::uint64_t sequence, ReadMode mode) const override {
    return std::make_unique<Iterator>(*this, sequence, mode);
  }

  std::uint64_t offset_of(std::string_view row) const override {
    return table_->ApproximateOffsetOf(slice_of(row));
  }

  std::vector<std::string_view> some_rows() const override {
    return {rows_.samples.begin(), rows_.samples.end()};
  }

  void verify() const override {
    RunningChecksum sum;
    for (std::uint64_t at = 0; at < sstable_.size; at += MiB)
      sum.add(read(at, std::min<std::uint64_t>(MiB, sstable_.size - at)));
    if (sum.value() != sstable_.checksum) fail("it fails its checksum");
    std::uint64_t entries = 0;
    std::string last;
    Iterator entry(*this, 0, {});
    for (entry.seek({}); !entry.done(); last = entry.key, entry.next(), ++entries) {
      if (entry.key <= last || !may_hold(entry.key.substr(0, end_of_text(entry.key, 0))))
        fail("its keys are out of order, or not in its filters");
    }
    if (entries != sstable_.entries) fail("it has a wrong number of entries");
  }

 private:
  class Iterator final : public Source {
   public:
    Iterator(const LevelReader& reader, std::uint64_t its_sequence, ReadMode mode)
        : reader_(reader), state_{mode.readahead} {
      sequence = its_sequence;
      leveldb::ReadOptions options;
      options.verify_checksums = true;
      options.fill_cache = mode.fills_cache;
      iterator_.reset(reader.table_->NewIterator(options));
    }

    void seek(std::string_view target) override {
      read_state = &state_;
      iterator_->Seek(slice_of(target));
      settle();
    }
    void next() override {
      read_state = &state_;
      iterator_->Next();
      settle();
    }

   private:
    // LevelDB passes over a block that it cannot read, and only its status tells.
    void settle() {
      reader_.check(iterator_->status(), state_);
      key = iterator_->Valid() ? view_of(iterator_->key()) : std::string_view();
      if (!done()) value = view_of(iterator_->value());
    }

    const LevelReader& reader_;
    ReadState state_;
    std::unique_ptr<leveldb::Iterator> iterator_;
  };

  void read(std::uint64_t offset, char* to, std::size_t size) const {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!is_shared_) lock.lock();
    file_->read_exactly(sstable_.offset + offset, to, size);
  }
  std::string read(std::uint64_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    read(offset, bytes.data(), size);
    return bytes;
  }

  // LevelDB uses a block that is not in `scratch` where it is, and leaves it out of the cache.
  leveldb::Status Read(std::uint64_t offset, std::size_t size, leveldb::Slice* result,
                       char* scratch) const override {
    ReadState& state = *read_state;
    state.run = std::exchange(state.next_offset, offset + size) == offset ? state.run + size : 0;
    return guarded(state.failure, [&] {
      if (offset < state.ahead_offset || offset + size > state.ahead_offset + state.ahead.size()) {
        std::size_t wanted = std::min({state.most, 2 * state.run, sstable_.size - offset});
        if (wanted < 6 * size) wanted = size;
        // The index must be in `scratch`, to outlast the state.
        if (wanted == size && (!table_ || size > 64 * KiB || blocks_->admits_block(size))) {
          read(offset, scratch, size);
          return void(*result = {scratch, size});
        }
        state.ahead.resize(wanted);
        read(state.ahead_offset = offset, state.ahead.data(), wanted);
      }
      *result = {&state.ahead[offset - state.ahead_offset], size};
    });
  }

  void check(const leveldb::Status& status, const ReadState& state) const {
    if (state.failure) std::rethrow_exception(state.failure);
    if (!status.ok()) fail(status.ToString());
  }
  [[noreturn]] void fail(std::string_view why) const {
    throw ServiceError(Fault::damaged,
                       fmt::format("the SSTable {} is damaged ({}); restore it, or give it up with "
                                   "table check --accept-loss",
                                   quote(file_->path()), why));
  }

  const Sstable sstable_;
  const std::shared_ptr<BlockCache> blocks_;
  const std::unique_ptr<OpenFile> file_;
  const bool is_shared_;  // threads may read it at the same time
  mutable std::mutex mutex_;
  RowIndex rows_;
  std::unique_ptr<leveldb::Table> table_;
};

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
    auto reader =
        std::make_shared<const LevelReader>(directory_.data(sstable.file), sstable, blocks_);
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

void require_tables_built() {}

std::unique_ptr<SstableWriter> SstableWriter::make(File& file, std::uint64_t offset,
                                                   const Schema& schema,
                                                   const FamilySchema& family) {
  return std::make_unique<LevelWriter>(file, offset, schema, family);
}

std::shared_ptr<SstableCache> SstableCache::make(Directory directory, std::size_t index_memory,
                                                 std::size_t block_memory) {
  return std::make_shared<RecentSstables>(std::move(directory), index_memory, block_memory);
}

}  // namespace mr::detail::tables

#else

namespace mr::detail::tables {

void require_tables_built() {
  refuse("this build has no tables, which need LevelDB; build with -DMR_TABLES=ON");
}

std::unique_ptr<SstableWriter> SstableWriter::make(File&, std::uint64_t, const Schema&,
                                                   const FamilySchema&) {
  return require_tables_built(), nullptr;
}

std::shared_ptr<SstableCache> SstableCache::make(Directory, std::size_t, std::size_t) {
  return require_tables_built(), nullptr;
}

}  // namespace mr::detail::tables

#endif
