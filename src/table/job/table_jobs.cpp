#include "mr/table_jobs.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "table/files/snapshot.hpp"
#include "table/job/part_writer.hpp"
#include "table/tablet/tablet_reader.hpp"

namespace mr {
namespace detail::tables {

// One tablet of a snapshot. It reads the SSTables itself, so no server is in its way.
class SnapshotScan {
 public:
  SnapshotScan(const std::string& path, std::uint64_t offset, const Filter& filter,
               const RowRange& range)
      : snapshot_(path),
        cache_(SstableCache::make(snapshot_.head().directory, 0, 0)),
        reader({.schema = std::make_shared<const Schema>(snapshot_.head().schema),
                .state = std::make_shared<const TabletState>(snapshot_.tablet_at(offset)),
                .now = snapshot_.head().time},
               filter, {}, *cache_, {.readahead = 4 * MiB}) {
    if (const auto rows = intersection(range, reader.view().state->rows))
      reader.seek(rows->start, rows->end);
  }

 private:
  SnapshotReader snapshot_;
  std::shared_ptr<SstableCache> cache_;

 public:
  TabletReader reader;
  const Cell* ahead = nullptr;  // the first of the next row
};

// A split is named by its tablet's place in the snapshot.
std::vector<Split> TabletSplits::plan(const std::string& path) const {
  if (!path.ends_with(snapshot_suffix)) refuse("this job reads tables; name each as table:NAME");
  SnapshotReader snapshot(path);
  std::set<FamilyId> wanted;
  for (const FamilyQuery& query : queries_for(snapshot.head().schema, filter_, {}))
    wanted.insert(query.family->id);
  std::vector<Split> splits;
  for (std::uint64_t left = snapshot.head().tablets; left > 0; --left) {
    Split split{std::to_string(snapshot.offset())};
    for (const Sstable& sstable : snapshot.tablet_at(snapshot.offset()).sstables) {
      if (wanted.contains(sstable.family) && intersection(sstable.rows, range_))
        split.size += std::max(sstable.share, sstable.entries);
    }
    if (split.size > 0) splits.push_back(std::move(split));
  }
  return splits;
}

void TabletSplits::start(Cursor& in) {
  scan_.reset();
  scan_ = std::make_shared<SnapshotScan>(in.path(), std::stoull(std::string(in.split_name())),
                                         filter_, range_);
}

const Cell* TabletSplits::next_cell() { return scan_->reader.next(); }

bool TabletSplits::next_row(Cursor& in, Row& row) {
  const Cell*& cell = scan_->ahead;
  if (cell == nullptr && (cell = next_cell()) == nullptr) return false;
  row = {};
  const auto cells = std::make_shared<std::string>();
  std::size_t count = 0;
  do {
    if (cells->size() + ++count * sizeof(Cell) > in.record_limit()) {
      throw Fatal(fmt::format(
          "the row {} is past the limit of {} (an eighth of --memory, and 512 MiB at most); "
          "raise --memory, or read it with mr::TableCells",
          excerpt(cell->row), format_bytes(in.record_limit())));
    }
    append_cell(*cells, *cell, cells->empty());
  } while ((cell = next_cell()) != nullptr && !scan_->reader.starts_row());
  row = to_row(cells, *cells);
  return true;
}

}  // namespace detail::tables

void TableOutput::begin(Part& part) {
  writer_ = std::make_shared<detail::tables::PartWriter>(part.path(), part.memory());
}

void TableOutput::write(Part& /*part*/, std::string_view row, std::string_view column,
                        std::string_view value, Timestamp time) {
  writer_->add({row, column, time, value});
}

void TableOutput::end(Part& /*part*/) { std::exchange(writer_, nullptr)->close(); }

}  // namespace mr
