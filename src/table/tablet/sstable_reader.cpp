#if MR_TABLES

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <bit>
#include <mutex>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "rpc/fault.hpp"
#include "table/tablet/sstable_format.hpp"

namespace mr::detail::tables {
namespace {

// A block ends with its CRC-32C, rotated and offset. Packaged builds of LevelDB would check that
// without the CPU's instruction for it, at a fifth of the speed.
bool is_sound_block(std::string_view block) {
  const std::size_t size = block.size() - sizeof(std::uint32_t);
  auto* const bytes = reinterpret_cast<unsigned char*>(const_cast<char*>(block.data()));
  const std::uint32_t crc = ~crc32_iscsi(bytes, static_cast<int>(size), UINT32_MAX);
  return std::rotr(crc, 15) + 0xa282ead8U == load<std::uint32_t>(&block[size]);
}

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
        : reader_(reader) {
      state_.most = mode.readahead;
      sequence = its_sequence;
      leveldb::ReadOptions options;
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
  std::string_view read_block(std::uint64_t offset, std::size_t size, char* scratch) const {
    ReadState& state = *read_state;
    state.run = std::exchange(state.next_offset, offset + size) == offset ? state.run + size : 0;
    if (offset < state.ahead_offset || offset + size > state.ahead_offset + state.ahead.size()) {
      std::size_t wanted = std::min({state.most, 2 * state.run, sstable_.size - offset});
      if (wanted < 6 * size) wanted = size;
      // The index must be in `scratch`, to outlast the state.
      if (wanted == size && (!table_ || size > 64 * KiB || blocks_->admits_block(size)))
        return read(offset, scratch, size), std::string_view(scratch, size);
      state.ahead.resize(wanted);
      read(state.ahead_offset = offset, state.ahead.data(), wanted);
    }
    return {&state.ahead[offset - state.ahead_offset], size};
  }

  // LevelDB itself checks what it reads while it opens the table.
  leveldb::Status Read(std::uint64_t offset, std::size_t size, leveldb::Slice* result,
                       char* scratch) const override {
    return guarded(read_state->failure, [&] {
      *result = slice_of(read_block(offset, size, scratch));
      if (table_ && !is_sound_block(view_of(*result))) fail("a block fails its checksum");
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

}  // namespace

std::shared_ptr<const SstableReader> open_sstable(const std::string& path, const Sstable& sstable,
                                                  std::shared_ptr<BlockCache> blocks) {
  return std::make_shared<const LevelReader>(path, sstable, std::move(blocks));
}

}  // namespace mr::detail::tables

#endif
