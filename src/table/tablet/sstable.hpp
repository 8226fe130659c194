// SSTables, which are tables of LevelDB's, each followed by Bloom filters of its rows.
#pragma once

#include "base/buffer.hpp"
#include "table/files/directory.hpp"
#include "table/tablet/keys.hpp"

namespace mr::detail::tables {

// Refuses if this build lacks LevelDB.
void require_tables_built();

class SstableWriter {
 public:
  // It writes on from the file's position, which is `offset`.
  static std::unique_ptr<SstableWriter> make(File& file, std::uint64_t offset, const Schema& schema,
                                             const FamilySchema& family);
  virtual ~SstableWriter() = default;

  // In order.
  virtual void add(std::string_view key, std::string_view value) = 0;
  // All of it but the file's name. It must have an entry.
  virtual Sstable finish() = 0;
};

struct ReadMode {
  bool fills_cache = false;
  std::size_t readahead = 256 * KiB;  // the most, once it has read some blocks in a row
};

// Any thread may call. Damage throws ServiceError, which names the file.
class SstableReader {
 public:
  virtual ~SstableReader() = default;

  // The row is as a key has it.
  virtual bool may_hold(std::string_view row) const = 0;
  // It must not outlast the reader.
  virtual std::unique_ptr<Source> source(std::uint64_t sequence, ReadMode mode) const = 0;
  // About how many bytes come before the row, which is as a key has it.
  virtual std::uint64_t offset_of(std::string_view row) const = 0;
  // Spread evenly, and as keys have them.
  virtual std::vector<std::string_view> some_rows() const = 0;
  // Reads every byte.
  virtual void verify() const = 0;
};

// Keeps SSTables open, and their blocks in memory. Any thread may call.
class SstableCache {
 public:
  static std::shared_ptr<SstableCache> make(Directory directory, std::size_t index_memory,
                                            std::size_t block_memory);
  virtual ~SstableCache() = default;

  virtual std::shared_ptr<const SstableReader> open(const Sstable& sstable) = 0;
  // The paper's scan cache. It keeps what `read` gives for a row of the SSTables with this
  // checksum, and copies that to `entries`. False for a row that has not been asked for lately.
  virtual bool find_row(std::uint64_t sstables, std::string_view row,
                        const std::function<std::string()>& read, std::string& entries) = 0;
  // So that its space is freed when its file is removed.
  virtual void close(const Sstable& sstable) = 0;
};

}  // namespace mr::detail::tables
