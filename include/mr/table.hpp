// Versioned sorted tables, for a program's ranks and for tasks. docs/tables.md is the guide.
// Whatever fails throws mr::Error.
#pragma once

#include <mpi.h>

#include <functional>
#include <iterator>

#include "mr/cells.hpp"
#include "mr/error.hpp"
#include "mr/options.hpp"
#include "mr/table_jobs.hpp"

namespace mr {
namespace detail::tables {
class Client;
class ScanStream;
class WriteStream;
}  // namespace detail::tables

// The cells of some ranges of rows, in order. Each row is seen as it was at one moment. It is for
// one thread at a time, and one pass.
class Scanner {
 public:
  class Iterator {
   public:
    using value_type = Cell;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Scanner& scanner) : scanner_(&scanner) { ++*this; }
    const Cell& operator*() const { return *cell_; }
    const Cell* operator->() const { return cell_; }
    Iterator& operator++() { return cell_ = scanner_->next(), *this; }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return cell_ == nullptr; }

   private:
    Scanner* scanner_;
    const Cell* cell_ = nullptr;
  };

  // Null at the end.
  const Cell* next();
  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  friend class Table;
  std::shared_ptr<detail::tables::ScanStream> stream_;
};

// Sends mutations in large batches, while its caller makes the next. Those of one row are made in
// order. It is for one thread at a time.
class BatchWriter {
 public:
  BatchWriter(BatchWriter&&) = default;
  BatchWriter& operator=(BatchWriter&&) = delete;
  // It flushes, unless an exception is in flight.
  ~BatchWriter() noexcept(false);  // NOLINT(bugprone-exception-escape)

  void apply(const RowMutation& mutation);
  void put(std::string_view row, std::string_view column, std::string_view value,
           Timestamp time = current_time);
  // When it returns, all that came before is durable and can be read.
  void flush();

 private:
  friend class Table;
  explicit BatchWriter(std::shared_ptr<detail::tables::WriteStream> stream)
      : stream_(std::move(stream)) {}

  std::shared_ptr<detail::tables::WriteStream> stream_;
  int exceptions_ = std::uncaught_exceptions();
};

// Any thread may use it, and it is cheap to copy. A write is durable when its call returns.
//
// A task may run twice. So its writes are made only when the job commits, and only those of the
// attempt that won; increment() and check_and_mutate(), which cannot wait, are refused there.
class Table {
 public:
  const std::string& name() const { return name_; }
  std::vector<Family> families() const;

  void apply(const RowMutation& mutation) const;
  void put(std::string_view row, std::string_view column, std::string_view value,
           Timestamp time = current_time) const;
  // Returns the new count.
  std::int64_t increment(std::string_view row, std::string_view column,
                         std::int64_t amount = 1) const;
  // Applies it only if the newest value of this column of its row is `expected`; with nullopt, only
  // if there is none. Returns whether it did.
  bool check_and_mutate(std::string_view column, std::optional<std::string_view> expected,
                        const RowMutation& mutation) const;
  BatchWriter writer() const;

  Row get(std::string_view row, const Filter& filter = {}) const;
  // One for each of `rows`, in their order.
  std::vector<Row> get_many(const std::vector<std::string>& rows, const Filter& filter = {}) const;
  // With a `limit`, only so many rows.
  Scanner scan(const RowRange& range = {}, const Filter& filter = {},
               std::uint64_t limit = 0) const {
    return scan_ranges({range}, filter, limit);
  }
  // The ranges may overlap, and come in any order.
  Scanner scan_ranges(std::vector<RowRange> ranges, const Filter& filter = {},
                      std::uint64_t limit = 0) const;

 private:
  friend class Database;
  Table(std::shared_ptr<detail::tables::Client> client, std::string name)
      : client_(std::move(client)), name_(std::move(name)) {}

  std::shared_ptr<detail::tables::Client> client_;
  std::string name_;
};

struct TableOptions {
  std::uint64_t tablet_size = 200 << 20;  // a larger tablet is split
  std::vector<std::string> splits;        // rows at which its first tablets start
  bool may_exist = false;                 // a table of this name is then left as it is
};

struct Alteration {
  std::vector<Family> set;  // each is added, or takes the place of the rules of that name
  std::vector<std::string> drop;
  std::uint64_t tablet_size = 0;  // 0 keeps it
};

// Families.
struct Access {
  std::vector<std::string> read;
  std::vector<std::string> write;
};

// Any thread may use it, and it is cheap to copy.
class Database {
 public:
  // That of the running job's --db, or of with_database().
  static Database current();
  // Only for reading, with no launch, and while one may be writing. It sees every write that was
  // acknowledged before this call.
  static Database open(const std::string& directory, const std::string& role = {});

  std::vector<std::string> tables() const;
  Table table(const std::string& name) const;

  // These are refused in a task, and for a role.
  Table create(const std::string& name, const std::vector<Family>& families,
               const TableOptions& options = {}) const;
  void alter(const std::string& name, const Alteration& alteration) const;
  void drop(const std::string& name) const;
  void grant(const std::string& name, const std::string& role, const Access& access) const;
  void revoke(const std::string& name, const std::string& role, const Access& access) const;
  // Rewrites the table, which frees the space of all that was deleted or has expired.
  void compact(const std::string& name) const;

  int rank() const;
  int ranks() const;
  // In with_database(): waits for every rank that is neither lost nor done.
  void barrier() const;

 private:
  explicit Database(std::shared_ptr<detail::tables::Client> client) : client_(std::move(client)) {}

  std::shared_ptr<detail::tables::Client> client_;
};

// Brings the database up on the ranks of `comm`, all of which must call this, and runs `body` on
// each. It makes the database if there is none. The body runs on another thread, and must not call
// MPI. Ranks that are lost meanwhile are returned. If any rank's body throws, every rank throws the
// same mr::Error once all have ended. Of the options it takes db, role, store, memory,
// worker_timeout, and those of the lock service.
std::vector<int> with_database(const Options& options, MPI_Comm comm,
                               const std::function<void(const Database&)>& body);
std::vector<int> with_database(const std::string& directory, MPI_Comm comm,
                               const std::function<void(const Database&)>& body);

}  // namespace mr
