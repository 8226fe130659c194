// Readers for an input named table:NAME, and the writer for such an output.
#pragma once

#include "mr/cells.hpp"
#include "mr/reader.hpp"
#include "mr/task.hpp"

namespace mr {
namespace detail::tables {

class SnapshotScan;
class PartWriter;

// What the readers of a table share. Each tablet of the job's snapshot is a split.
class TabletSplits {
 public:
  TabletSplits(Filter filter, RowRange range)
      : filter_(std::move(filter)), range_(std::move(range)) {}
  TabletSplits(const TabletSplits& other) : TabletSplits(other.filter_, other.range_) {}
  TabletSplits& operator=(const TabletSplits&) = delete;

  std::vector<Split> plan(const std::string& path) const;
  void start(Cursor& in);
  // Null at the end of the split.
  const Cell* next_cell();
  bool next_row(Cursor& in, Row& row);

 private:
  Filter filter_;
  RowRange range_;
  std::shared_ptr<SnapshotScan> scan_;
};

template <class Record>
class TableReader : public mr::Reader<Record> {
 public:
  explicit TableReader(Filter filter = {}, RowRange range = {})
      : splits_(std::move(filter), std::move(range)) {}

  ReaderTraits traits() const override {
    return {.splittable = false, .opens_file = false, .reads_table = true};
  }
  std::optional<std::vector<Split>> plan_splits(const std::string& path,
                                                const std::string& /*selector*/) override {
    return splits_.plan(path);
  }
  void start(Cursor& in) override { splits_.start(in); }

 protected:
  TabletSplits splits_;
};

}  // namespace detail::tables

// Each cell of a table. A row may be of any size.
class TableCells final : public detail::tables::TableReader<Cell> {
 public:
  using TableReader::TableReader;
  bool read(Cursor& /*in*/, Cell& cell) override {
    const Cell* const next = splits_.next_cell();
    if (next != nullptr) cell = *next;
    return next != nullptr;
  }
};

// Each row of a table, which must be within the limit on a record.
class TableRows final : public detail::tables::TableReader<Row> {
 public:
  using TableReader::TableReader;
  bool read(Cursor& in, Row& row) override { return splits_.next_row(in, row); }
};

// With it, out.emit(row, column, value) and out.emit(row, column, value, time) add a cell to the
// table that is the job's output. Cells may come in any order, but are best emitted under their
// row as the key. With no time, all cells of a job get the time of its start.
class TableOutput {
 public:
  static constexpr WriterTraits writer_traits{
      .extension = ".sst", .binary = true, .opens_file = true};

  void begin(Part& part);
  void write(Part& part, std::string_view row, std::string_view column, std::string_view value,
             Timestamp time = current_time);
  void end(Part& part);

 private:
  std::shared_ptr<detail::tables::PartWriter> writer_;
};

}  // namespace mr
