#pragma once

#include <array>

#include "base/buffer.hpp"
#include "table/job/active_job.hpp"
#include "table/model/cell_json.hpp"

namespace mr::detail::tables {

// Writes the part of a job whose output is a table: SSTables one after another, and then a list of
// them. It sorts as many cells at a time as fit in its memory.
class PartWriter {
 public:
  // `memory` is the worker's.
  PartWriter(const std::string& path, std::uint64_t memory);

  // Throws Fatal for a cell that the table cannot take.
  void add(Cell cell);
  // Returns the file's size.
  std::uint64_t close();

 private:
  struct Entry {
    const char* key;
    std::uint32_t key_size;
    std::uint32_t value_size;  // it follows the key
  };

  void write_sstables();

  const std::shared_ptr<ActiveJob> job_;
  const Schema& schema_;
  const std::string role_;
  const std::size_t capacity_;
  File file_;
  std::uint64_t size_ = 0;
  std::vector<Sstable> written_;
  Buffer bytes_;
  std::size_t used_ = 0;
  std::size_t count_ = 0;
  std::vector<std::vector<Entry>> families_;
  std::string key_;
};

// Takes the text of a job whose output is a table. Each line is a cell, as `table load` reads them.
class CellLineSink final : public ByteSink {
 public:
  CellLineSink(const std::string& path, std::uint64_t memory);

  // Returns the file's size. Throws any earlier failure again, which user code may have caught.
  std::uint64_t close();

 private:
  void overflow(std::string_view bytes) override;

  PartWriter part_;
  CellParser parser_;
  std::array<char, 16 * KiB> buffer_{};
  std::string text_;  // of a line that has not ended yet
  std::exception_ptr failure_;
};

// They lack their file's name. Throws Fatal if the part is damaged.
std::vector<Sstable> sstables_in_part(const std::string& path);

}  // namespace mr::detail::tables
