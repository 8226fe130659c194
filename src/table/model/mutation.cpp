#include "table/model/mutation.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail::tables {
namespace {

void require_at_most(const char* what, std::size_t size, std::size_t limit) {
  if (size > limit) {
    refuse(fmt::format("a {} of {} bytes is past the limit of {}", what,
                       format_count(static_cast<std::int64_t>(size)), format_bytes(limit)));
  }
}

void require_column_limits(std::string_view column, Timestamp time, std::string_view value) {
  if (column.size() > largest_row_key)
    require_at_most("qualifier", column.size() - column.find(':') - 1, largest_row_key);
  require_at_most("value", value.size(), largest_value);
  if (time < current_time || time == end_of_time)
    refuse(
        fmt::format("the time {} is out of range; it must be from 0 to {}", time, end_of_time - 1));
}

}  // namespace

void require_row_key(std::string_view row) {
  if (row.empty()) refuse("a row key cannot be empty");
  require_at_most("row key", row.size(), largest_row_key);
}

void require_cell_limits(const Cell& cell) {
  require_row_key(cell.row);
  require_column_limits(cell.column, cell.time, cell.value);
}

void Change::append_to(std::string& changes) const {
  require_column_limits(column, kind == Kind::set ? time : 0, value);
  require_at_most("mutation", changes.size() + column.size() + value.size(), largest_mutation);
  put_number(changes, kind);
  put_text(changes, column);
  put_number(changes, time);
  put_text(changes, value);
}

void Mutation::append_to(std::string& batch) const {
  put_number(batch, number);
  put_text(batch, row);
  put_text(batch, changes);
}

std::string counter_bytes(std::int64_t count) {
  return to_bytes(swap_bytes(static_cast<std::uint64_t>(count)));
}

bool check_changes(const Schema& schema, const std::string& role, std::string_view changes) {
  using Kind = Change::Kind;
  const auto require_write = [&](const FamilySchema& family) {
    if (!family.lets_write(role)) schema.deny(role, "write", family);
  };
  bool reads = false;
  for (FieldReader fields(changes); !fields.done();) {
    const Change change = Change::read(fields);
    if (change.kind == Kind::delete_row) {
      std::ranges::for_each(schema.families, require_write);
      continue;
    }
    const FamilySchema& family = change.kind == Kind::delete_family
                                     ? schema.at(change.column)
                                     : schema.family_of(change.column);
    if (change.kind <= Kind::add) require_write(family);
    if (change.kind >= Kind::add && !family.lets_read(role)) schema.deny(role, "read", family);
    reads |= change.kind >= Kind::add ||
             (change.kind == Kind::delete_column && change.time > 0 && family.rules.versions != 0);
  }
  return reads;
}

}  // namespace mr::detail::tables
