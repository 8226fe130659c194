#pragma once

#include <re2/re2.h>

#include "base/clock.hpp"
#include "table/tablet/family_sstables.hpp"
#include "table/tablet/memtable.hpp"

namespace mr::detail::tables {

// A tablet at one moment.
struct TabletView {
  std::shared_ptr<const Schema> schema;
  std::shared_ptr<const TabletState> state;
  std::vector<std::shared_ptr<const MemTable>> memtables;
  std::uint64_t sequence = UINT64_MAX;  // of the last write that it sees
  Timestamp now = wall_microseconds();
};

// What is wanted of one family.
struct FamilyQuery {
  const FamilySchema* family = nullptr;
  std::set<std::string, std::less<>> qualifiers;  // as keys have them; with none, all
  std::shared_ptr<const re2::RE2> pattern;
  Timestamp from = 0;
  Timestamp until = end_of_time;
  std::uint32_t versions = all_versions;
  bool keeps_deletes = false;  // for an SSTable that will have older ones below it
};

// The live cells of one family. It alone decides what deletes and a family's limits hide, for
// reads, flushes and compactions alike, so none of those changes an answer.
class FamilyReader {
 public:
  // The view must outlast it.
  FamilyReader(const TabletView& view, FamilyQuery query, SstableCache& cache, ReadMode mode);
  FamilyReader(FamilyReader&&) = default;  // NOLINT(performance-noexcept-move-constructor)

  // Goes to the first cell of these rows.
  void seek(std::string_view start, std::string_view end);
  void next() {
    merged_.next();
    settle();
  }
  bool done() const { return done_; }

  const Source& entry() const { return *merged_.top(); }
  const std::string& row() const { return row_; }
  const std::string& column() const { return column_; }
  Timestamp time() const { return time_; }

 private:
  struct Delete {
    Timestamp from = 0;
    Timestamp until = 0;
    std::uint64_t sequence = 0;
  };

  void settle();
  bool start_row(std::string_view key);
  bool start_column(std::string_view key);
  bool is_deleted(std::uint64_t sequence);
  void skip_past(std::size_t prefix_size);

  const FamilyQuery query_;
  const Timestamp earliest_;
  std::vector<std::unique_ptr<Source>> memtables_;
  FamilySstables sstables_;
  MergedSources merged_;
  std::string end_;
  std::string target_;
  bool done_ = true;

  std::string prefix_;  // of the keys of this row, and then of this column
  std::size_t row_size_ = 0;
  std::string row_;
  std::string qualifier_;
  std::string column_;
  Timestamp time_ = 0;
  std::uint64_t row_deleted_at_ = 0;
  std::vector<Delete> later_deletes_;    // a heap by `until`
  std::vector<Delete> current_deletes_;  // a heap by `sequence`
  std::uint64_t kept_ = 0;               // versions of this column
  std::uint64_t given_ = 0;
};

}  // namespace mr::detail::tables
