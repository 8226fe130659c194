// What a table holds, and how some of it is chosen or changed. docs/tables.md has the guarantees.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mr {

// Microseconds since 1970, or any other number that is not negative.
using Timestamp = std::int64_t;
inline constexpr Timestamp current_time = -1;  // the database chooses it
inline constexpr Timestamp end_of_time = INT64_MAX;

inline constexpr std::size_t largest_row_key = 64 << 10;  // also of a qualifier
inline constexpr std::size_t largest_value = 16 << 20;
inline constexpr std::size_t largest_mutation = 64 << 20;

struct Family {
  std::string name;
  std::uint32_t versions = 0;  // of each column, the newest; 0 keeps all
  std::uint64_t age = 0;       // in seconds; 0 keeps a cell for ever
  bool compressed = true;
};

// Its views last as long as the Row that it is in, or until its scanner moves on.
struct Cell {
  std::string_view row;
  std::string_view column;  // family:qualifier
  Timestamp time = 0;
  std::string_view value;

  std::string_view family() const { return column.substr(0, column.find(':')); }
  std::string_view qualifier() const { return column.substr(column.find(':') + 1); }
  // The value as a counter, which is 8 bytes with the highest first. Throws if it is not one.
  std::int64_t counter() const;
};

// Its cells come by family and qualifier, and then newest first. One that does not exist has none.
struct Row {
  std::vector<Cell> cells;
  std::shared_ptr<const void> memory;  // of the cells, and of other rows that came with them

  bool empty() const { return cells.empty(); }
  std::string_view key() const { return empty() ? std::string_view() : cells[0].row; }
  auto begin() const { return cells.begin(); }
  auto end() const { return cells.end(); }
  // The newest.
  std::optional<Cell> find(std::string_view column) const;
};

// It holds its start and not its end. An empty end is the end of the table.
struct RowRange {
  std::string start;
  std::string end;

  static RowRange of_row(std::string_view row) {
    return {std::string(row), std::string(row) + '\0'};
  }
  static RowRange with_prefix(std::string_view prefix);
  bool contains(std::string_view row) const { return row >= start && (end.empty() || row < end); }
};

inline constexpr std::uint32_t all_versions = UINT32_MAX;

// Which cells of a row are wanted. The server applies it.
struct Filter {
  // Whole families, and single columns as family:qualifier. With none, all that may be read.
  std::vector<std::string> columns;
  std::optional<std::string> qualifier;  // in RE2's syntax; it must match all of the qualifier
  Timestamp from = 0;
  Timestamp until = end_of_time;
  std::uint32_t versions = 1;  // of each column, counted after the other filters
};

// Changes to one row, which are made in order, and all or none. A delete removes the cells that
// exist at that moment, and never hides a later set().
class RowMutation {
 public:
  explicit RowMutation(std::string_view row);

  RowMutation& set(std::string_view column, std::string_view value, Timestamp time = current_time);
  // To a counter, which starts at 0.
  RowMutation& add(std::string_view column, std::int64_t amount);
  RowMutation& delete_column(std::string_view column, Timestamp from = 0,
                             Timestamp until = end_of_time);
  RowMutation& delete_family(std::string_view family);
  RowMutation& delete_row();

  const std::string& row() const { return row_; }
  const std::string& encoded_changes() const { return changes_; }

 private:
  std::string row_;
  std::string changes_;
};

}  // namespace mr
