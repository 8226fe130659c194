// A table as a job found it: a file that lists its tablets and their SSTables. The manifest keeps
// those SSTables until the job has committed.
#pragma once

#include "table/files/directory.hpp"
#include "table/files/log.hpp"

namespace mr::detail::tables {

inline constexpr std::string_view snapshot_suffix = ".table-snapshot";

struct SnapshotHead {
  Directory directory;
  Schema schema;
  Timestamp time = 0;  // by which cells have expired or not
  std::uint64_t tablets = 0;
  MR_FIELDS(directory, schema, time, tablets)
};

void write_snapshot(const Directory& directory, const Catalog& catalog, const TableJob& job,
                    const std::string& name, const Schema& schema);

// Its calls throw Fatal if the file is damaged.
class SnapshotReader {
 public:
  explicit SnapshotReader(const std::string& path);

  const SnapshotHead& head() const { return head_; }
  // Of the next tablet.
  std::uint64_t offset() const { return log_.offset(); }
  TabletState tablet_at(std::uint64_t offset);

 private:
  std::string next();

  std::string path_;
  LogReader log_;
  SnapshotHead head_;
};

}  // namespace mr::detail::tables
