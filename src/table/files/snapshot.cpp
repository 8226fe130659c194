#include "table/files/snapshot.hpp"

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail::tables {

void write_snapshot(const Directory& directory, const Catalog& catalog, const TableJob& job,
                    const std::string& name, const Schema& schema) {
  const std::string place = directory.job(job.number);
  make_directories(place);
  const auto tablets = of_table(catalog.tablets, schema.name);
  LogWriter log(join(place, name));
  log.append(to_bytes(
      SnapshotHead{directory, schema, wall_microseconds(),
                   static_cast<std::uint64_t>(std::distance(tablets.begin(), tablets.end()))}));
  for (const auto& [key, tablet] : tablets)
    log.append(to_bytes(TabletState{tablet.table, tablet.rows, tablet.sstables}));
  log.sync();
  for (const std::string& path : {place, parent_of(place), directory.metadata})
    sync_directory(path);
}

SnapshotReader::SnapshotReader(const std::string& path)
    : path_(path), log_(path), head_(from_bytes<SnapshotHead>(next())) {}

TabletState SnapshotReader::tablet_at(std::uint64_t offset) {
  log_.seek(offset);
  return from_bytes<TabletState>(next());
}

std::string SnapshotReader::next() {
  std::string record;
  bool is_whole = false;
  try {
    is_whole = log_.next(record);
  } catch (const DamagedLog&) {
    is_whole = false;
  }
  if (is_whole) return record;
  throw Fatal("the snapshot " + quote(path_) +
              " is damaged; give --overwrite to start the job again");
}

}  // namespace mr::detail::tables
