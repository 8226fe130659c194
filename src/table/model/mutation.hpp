// Mutations as bytes, which are the same in a request and in the commit log.
#pragma once

#include "base/fields.hpp"
#include "table/model/schema.hpp"

namespace mr::detail::tables {

struct Change {
  enum class Kind : std::uint8_t {
    set,
    delete_column,  // from `time`, until the time in `value`
    delete_family,  // `column` is only its name
    delete_row,
    // The server resolves the rest, so that the log never holds them.
    add,  // `time` is the amount
    expect,
    expect_absent,
  };

  Kind kind = Kind::set;
  std::string_view column;
  Timestamp time = 0;
  std::string_view value;

  static Change read(FieldReader& from) {
    return {from.number<Kind>(), from.text(), from.number<Timestamp>(), from.text()};
  }
  // Refuses what is past a limit.
  void append_to(std::string& changes) const;
  std::string_view qualifier() const { return column.substr(column.find(':') + 1); }
  Timestamp until() const { return FieldReader(value).number<Timestamp>(); }
};

// A writer numbers its mutations upward, by which a tablet knows those that it has made already.
struct Mutation {
  std::uint64_t number = 0;
  std::string_view row;
  std::string_view changes;

  static Mutation read(FieldReader& from) {
    return {from.number<std::uint64_t>(), from.text(), from.text()};
  }
  void append_to(std::string& batch) const;
};

// What became of some mutations.
struct Outcome {
  bool applied = true;       // false if what was expected did not hold
  std::int64_t counter = 0;  // after the last add
  MR_FIELDS(applied, counter)
};

void require_row_key(std::string_view row);
void require_cell_limits(const Cell& cell);
std::string counter_bytes(std::int64_t count);

// Refuses changes to a family that the table lacks, or that the role may not make. Returns whether
// they depend on what the row holds.
bool check_changes(const Schema& schema, const std::string& role, std::string_view changes);

}  // namespace mr::detail::tables
