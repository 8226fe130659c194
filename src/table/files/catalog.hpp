// All that the manifest records. It changes only by edits, which are what the manifest's log holds.
#pragma once

#include <boost/range/iterator_range_core.hpp>
#include <map>

#include "table/model/mutation.hpp"

namespace mr::detail::tables {

using ServerId = std::uint64_t;  // random; a server gets a new one with each session
using WriterId = std::uint64_t;  // a job's number, or else random and above all those

inline constexpr WriterId first_random_writer = WriterId{1} << 63U;

// The sorted cells of one family, somewhere in a file. Tablets that were split share it.
struct Sstable {
  FamilyId family = 0;
  std::string file;  // below the data directory
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
  std::uint64_t entries = 0;
  std::uint64_t index_size = 0;  // what it takes in memory while it is open
  RowRange rows;                 // those in its tablet
  std::uint64_t share = 0;       // of `size`, for those rows
  MR_FIELDS(family, file, offset, size, checksum, entries, index_size, rows, share)

  bool is(const Sstable& other) const { return offset == other.offset && file == other.file; }
};

// A writer's last mutation to a tablet, so that one which is sent again counts once.
struct Receipt {
  std::uint64_t number = 0;
  Timestamp time = 0;
  Outcome outcome;
  MR_FIELDS(number, time, outcome)
};
using Receipts = std::map<WriterId, Receipt>;

using TabletKey = std::pair<std::string, std::string>;  // its table, and its first row

struct TabletState {
  std::string table;
  RowRange rows;
  std::vector<Sstable> sstables;  // those of a family come oldest first
  Receipts receipts;
  Timestamp last_time = 0;          // that a server has given to a write
  std::uint64_t compacted_for = 0;  // the last request for a compaction that it has met
  MR_FIELDS(table, rows, sstables, receipts, last_time, compacted_for)

  TabletKey key() const { return {table, rows.start}; }
  std::uint64_t size() const;
};

struct ServerState {
  std::vector<std::string> logs;  // oldest first; they hold just what is in no SSTable yet
  std::uint64_t commits = 0;
  bool dead = false;
  MR_FIELDS(logs, commits, dead)
};

// A job that uses the database, from its first launch until it has committed.
struct TableJob {
  std::uint64_t number = 0;
  Timestamp time = 0;
  std::uint64_t launch = 0;  // the last
  std::uint64_t fingerprint = 0;
  std::set<std::string> snapshots;
  std::set<std::string> files;  // that those need
  bool loaded = false;
  MR_FIELDS(number, time, launch, fingerprint, snapshots, files, loaded)
};

struct Totals {
  std::uint64_t numbers = 0;  // given to families and jobs
  bool tidy = true;           // no file is left that nothing names
  std::vector<std::uint64_t> last_requests;
  MR_FIELDS(numbers, tidy, last_requests)
};

// An entry with no value is removed.
template <class Key, class Value>
using Changes = std::map<Key, std::optional<Value>>;

struct Edit {
  Changes<std::string, Schema> tables;
  Changes<TabletKey, TabletState> tablets;
  Changes<TabletKey, ServerId> owners;
  Changes<ServerId, ServerState> servers;
  Changes<std::string, TableJob> jobs;
  std::optional<Totals> totals;
  MR_FIELDS(tables, tablets, owners, servers, jobs, totals)
};

struct Catalog {
  std::map<std::string, Schema> tables;
  std::map<TabletKey, TabletState> tablets;
  std::map<TabletKey, ServerId> owners;
  std::map<ServerId, ServerState> servers;
  std::map<std::string, TableJob> jobs;  // by metadata directory
  Totals totals;
  MR_FIELDS(tables, tablets, owners, servers, jobs, totals)

  void apply(Edit edit);
  // Refuses a table that is not there.
  const Schema& schema(const std::string& table) const;
};

// The entries of one table, in a map by TabletKey.
template <class Map>
auto of_table(Map& map, const std::string& table) {
  return boost::make_iterator_range(map.lower_bound({table, ""}),
                                    map.lower_bound({table + '\0', ""}));
}

// The last entry of the table that starts at or before the row; otherwise the map's end.
template <class Map>
auto find_start(Map& map, const std::string& table, std::string_view row) {
  const auto after = map.upper_bound({table, std::string(row)});
  return after == map.begin() || std::prev(after)->first.first != table ? map.end()
                                                                        : std::prev(after);
}

// Empty if they have no row in common.
std::optional<RowRange> intersection(const RowRange& one, const RowRange& other);

}  // namespace mr::detail::tables
