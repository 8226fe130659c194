// All that the ranks of a database ask of each other. Cells never go to or from the master. A call
// that fails as unreachable is tried again, wherever its tablet or the master is by then.
#pragma once

#include "rpc/rpc_channel.hpp"
#include "table/files/directory.hpp"

namespace mr {

template <class Archive>
void serialize(Archive& archive, Filter& filter, unsigned /*version*/) {
  detail::visit_each(archive, filter.columns, filter.qualifier, filter.from, filter.until,
                     filter.versions);
}

namespace detail::tables {

// What every rank knows of a database that is up.
struct Launch {
  std::uint64_t id = 0;  // random
  Directory directory;
  std::string launch_directory;  // it goes when another launch takes over
  std::uint64_t memory = 0;      // of each server
  double timeout = 30;
  Rank ranks = 1;
  MR_FIELDS(id, directory, launch_directory, memory, timeout, ranks)
};

// The files of the lock service. All but the schemas are ephemeral, and hold an Address.
inline constexpr const char* master_files = "master/";
inline constexpr const char* master_lock = "master/lock";
inline constexpr const char* root_file = "master/root";
inline constexpr const char* failure_file = "master/failure";
inline constexpr const char* server_files = "servers/";  // and then its id
inline constexpr const char* schema_files = "tables/";   // and then its name

struct Address {
  std::uint64_t launch = 0;
  Rank rank = 0;
  std::string message;  // of a failure
  MR_FIELDS(launch, rank, message)
};

struct TabletLocation {
  RowRange rows;
  std::optional<Rank> rank;
  MR_FIELDS(rows, rank)
};

// A row of METADATA has a tablet's table and first row as its key, and a TabletLocation as its
// value. A row of the root tablet is the same for a tablet of METADATA.
inline std::string metadata_key(const std::string& table, std::string_view row) {
  return std::string(table).append(1, '\0').append(row);
}

// To a client's own rank, which has the session with the lock service.
namespace of_host {

struct Whereabouts {
  std::optional<Rank> master;
  std::optional<Rank> root;
  std::string failure;  // that no retry will mend
  std::string problem;  // of the lock service, which may pass
  MR_FIELDS(master, root, failure, problem)
};
struct GetWhereabouts {
  MR_FIELDS()
};
// Answered with a vector of Schema.
struct GetSchemas {
  std::string prefix;
  MR_FIELDS(prefix)
};

}  // namespace of_host

namespace of_server {

// The row of METADATA that covers `key`, and some that follow. With no `tablet`, that of the root.
struct Locate {
  using Answer = std::vector<std::pair<std::string, TabletLocation>>;
  std::optional<std::string> tablet;
  std::string key;
  MR_FIELDS(tablet, key)
};
struct SetLocations {
  std::int64_t fence = 0;
  std::optional<std::string> tablet;
  std::map<std::string, TabletLocation> rows;
  MR_FIELDS(fence, tablet, rows)
};

struct Query {
  std::string table;
  std::string role;
  Filter filter;
  MR_FIELDS(table, role, filter)
};

// Rows of one tablet. The answer has the size of each one's cells in its bulk. It may stop early,
// and has none if the first row is too large for a message.
struct Get {
  using Answer = std::vector<std::uint32_t>;
  Query query;
  std::string rows;  // as texts
  MR_FIELDS(query, rows)
};

struct Page {
  std::optional<std::string> next;  // the row to go on from, unless the table ends here
  std::uint64_t cursor = 0;         // with which the server can go straight on
  bool continues = false;           // it has used the request's cursor
  std::optional<std::uint32_t>
      open_row;  // where `next` starts in the bulk, if that holds some of it
  MR_FIELDS(next, cursor, continues, open_row)
};
struct Scan {
  using Answer = Page;
  Query query;
  std::vector<RowRange> ranges;  // in order, and apart
  std::uint64_t cursor = 0;
  std::uint64_t most_rows = 0;  // or 0
  std::uint64_t page_size = 0;
  MR_FIELDS(query, ranges, cursor, most_rows, page_size)
};

struct WriteResult {
  std::optional<Fault> fault;  // `full` asks the writer to wait
  std::string message;
  Outcome outcome;
  MR_FIELDS(fault, message, outcome)
};
// The bulk has the mutations of each group in turn. A group stops at one that cannot be made.
struct Write {
  using Answer = std::vector<WriteResult>;
  std::string table;
  std::string role;
  WriterId writer = 0;
  std::vector<std::pair<std::string, std::uint64_t>> groups;  // a tablet's first row, and a size
  MR_FIELDS(table, role, writer, groups)
};

// The master has new orders.
struct Poke {
  MR_FIELDS()
};

}  // namespace of_server

namespace of_master {

struct TableOrders {
  Schema schema;
  std::uint64_t compaction = 0;  // a request that each tablet is to meet
  bool major = false;            // otherwise it need only do what is due
  bool paused = false;           // it takes no writes
  MR_FIELDS(schema, compaction, major, paused)
};

// The logs of a dead server are to be sealed, and written into its tablets' SSTables.
struct Recovery {
  ServerId server = 0;
  std::vector<std::string> logs;
  std::vector<TabletState> tablets;
  MR_FIELDS(server, logs, tablets)
};

struct Orders {
  std::map<std::string, TableOrders> tables;
  std::vector<TabletState> load;
  std::vector<TabletKey> release;
  std::vector<Recovery> recoveries;
  std::set<WriterId> jobs;    // that have not ended
  std::uint64_t numbers = 0;  // a job above this has begun since
  MR_FIELDS(tables, load, release, recoveries, jobs, numbers)
};

// A server asks, and is never told, so its orders never cross its commits.
struct GetOrders {
  using Answer = Orders;
  ServerId server = 0;
  std::set<TabletKey> held;
  MR_FIELDS(server, held)
};

// It fails as expired once the server has been taken for dead.
struct Commit {
  ServerId server = 0;
  std::uint64_t number = 0;  // so that one which is sent again counts once
  std::vector<TabletState> tablets;
  std::vector<TabletKey> released;
  std::string new_log;
  std::string flushed_log;
  ServerId recovered = 0;  // the tablets are then that server's
  bool leaves = false;
  std::string failure;  // that ends all writing
  MR_FIELDS(server, number, tablets, released, new_log, flushed_log, recovered, leaves, failure)
};

struct Create {
  std::vector<Family> families;
  std::uint64_t tablet_size = 0;
  std::vector<std::string> splits;
  bool may_exist = false;
  MR_FIELDS(families, tablet_size, splits, may_exist)
};
struct Alter {
  std::vector<Family> set;
  std::vector<std::string> drop;
  std::uint64_t tablet_size = 0;
  MR_FIELDS(set, drop, tablet_size)
};
struct Drop {
  MR_FIELDS()
};
struct Grant {
  std::string role;
  std::vector<std::string> read;
  std::vector<std::string> write;
  bool revokes = false;
  MR_FIELDS(role, read, write, revokes)
};
struct Compact {
  bool major = true;
  MR_FIELDS(major)
};
struct BeginJob {
  bool afresh = false;
  std::uint64_t fingerprint = 0;
  MR_FIELDS(afresh, fingerprint)
};
struct TakeSnapshot {
  std::string name;  // of its file
  MR_FIELDS(name)
};
struct Load {
  std::vector<Sstable> sstables;  // a later one has the later cells
  MR_FIELDS(sstables)
};
struct EndJob {
  MR_FIELDS()
};
using Operation =
    std::variant<Create, Alter, Drop, Grant, Compact, BeginJob, TakeSnapshot, Load, EndJob>;

// The master carries these out one at a time. The answer is the job, without its lists.
struct Administer {
  using Answer = TableJob;
  Operation operation;
  std::string table;
  std::string job;
  std::string role;
  std::uint64_t id = 0;  // random, so that one which is sent again counts once
  MR_FIELDS(operation, table, job, role, id)
};

}  // namespace of_master

// Cells in a bulk. Only the first of a row has the row's key.
inline void append_cell(std::string& to, const Cell& cell, bool starts_row) {
  put_text(to, starts_row ? cell.row : std::string_view());
  put_text(to, cell.column);
  put_number(to, cell.time);
  put_text(to, cell.value);
}

// Returns whether it starts a row; otherwise it leaves the cell's row as it was.
inline bool read_cell(FieldReader& from, Cell& cell) {
  const std::string_view row = from.text();
  cell = {row.empty() ? cell.row : row, from.text(), from.number<Timestamp>(), from.text()};
  return !row.empty();
}

inline Row to_row(const Bulk& memory, std::string_view cells) {
  Row row{{}, memory};
  Cell cell;
  for (FieldReader fields(cells); !fields.done(); row.cells.push_back(cell))
    read_cell(fields, cell);
  return row;
}

inline Reply elsewhere(const char* why = "its tablet is moving") {
  return {Fault::unreachable, why};
}

}  // namespace detail::tables
}  // namespace mr
