#include "mr/cells.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "table/model/mutation.hpp"

namespace mr {

std::int64_t Cell::counter() const {
  if (value.size() != sizeof(std::int64_t)) {
    detail::refuse(fmt::format("the column {} of the row {} has {} bytes, and a counter has 8",
                               detail::excerpt(column), detail::excerpt(row), value.size()));
  }
  return static_cast<std::int64_t>(detail::swap_bytes(detail::load<std::uint64_t>(value.data())));
}

std::optional<Cell> Row::find(std::string_view column) const {
  const auto parts = [](const Cell& cell) { return std::pair(cell.family(), cell.qualifier()); };
  const auto found = std::ranges::lower_bound(cells, parts(Cell{{}, column}), {}, parts);
  return found != cells.end() && found->column == column ? std::optional(*found) : std::nullopt;
}

RowRange RowRange::with_prefix(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  if (!end.empty()) end.back() = static_cast<char>(static_cast<unsigned char>(end.back()) + 1);
  return {std::string(prefix), end};
}

RowMutation::RowMutation(std::string_view row) : row_(row) { detail::tables::require_row_key(row); }

RowMutation& RowMutation::set(std::string_view column, std::string_view value, Timestamp time) {
  using detail::tables::Change;
  Change{Change::Kind::set, column, time, value}.append_to(changes_);
  return *this;
}

RowMutation& RowMutation::add(std::string_view column, std::int64_t amount) {
  using detail::tables::Change;
  Change{Change::Kind::add, column, amount}.append_to(changes_);
  return *this;
}

RowMutation& RowMutation::delete_column(std::string_view column, Timestamp from, Timestamp until) {
  using detail::tables::Change;
  if (from < 0 || until < from)
    detail::refuse("the times of a delete cannot be negative, or end before they start");
  Change{Change::Kind::delete_column, column, from, detail::to_bytes(until)}.append_to(changes_);
  return *this;
}

RowMutation& RowMutation::delete_family(std::string_view family) {
  using detail::tables::Change;
  Change{Change::Kind::delete_family, family}.append_to(changes_);
  return *this;
}

RowMutation& RowMutation::delete_row() {
  using detail::tables::Change;
  Change{Change::Kind::delete_row}.append_to(changes_);
  return *this;
}

}  // namespace mr
