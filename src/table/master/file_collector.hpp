#pragma once

#include "base/executor.hpp"
#include "table/files/directory.hpp"

namespace mr::detail::tables {

// Removes the files that the catalog no longer names. It belongs to the master's thread, and
// removes them on one of its own.
class FileCollector {
 public:
  // An SSTable stays for `grace` seconds, for the reads that have begun with it.
  FileCollector(Directory directory, const Catalog& catalog, double grace);

  // Before the edit is applied.
  void note(const Edit& edit);
  // Only while all edits are durable.
  void collect(bool all = false);
  // Finds what a crash has left: files that the catalog does not name, and whose makers are gone.
  void sweep();

 private:
  void count(const TabletState& tablet, int change);
  void count(const TableJob& job, int change);
  void count(const std::string& file, int change);

  const Directory directory_;
  const Catalog& catalog_;
  const double grace_;
  std::map<std::string, std::int64_t> users_;
  std::deque<std::pair<double, std::string>> unused_;  // since when
  std::vector<std::string> unused_paths_;              // logs and snapshots
  Executor thread_{false};
};

}  // namespace mr::detail::tables
