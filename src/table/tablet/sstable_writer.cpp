#if MR_TABLES

#include <leveldb/table_builder.h>

#include "base/checksum.hpp"
#include "table/tablet/sstable_format.hpp"

namespace mr::detail::tables {
namespace {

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

}  // namespace

std::unique_ptr<SstableWriter> SstableWriter::make(File& file, std::uint64_t offset,
                                                   const Schema& schema,
                                                   const FamilySchema& family) {
  return std::make_unique<LevelWriter>(file, offset, schema, family);
}

}  // namespace mr::detail::tables

#endif
