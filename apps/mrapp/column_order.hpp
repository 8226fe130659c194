#pragma once

#include <string>
#include <vector>

#include "decimal.hpp"
#include "key_bytes.hpp"
#include "named_cells.hpp"

namespace mrapp {

// The order of `sort --by`. An empty cell comes last, in either direction.
class ColumnOrder {
 public:
  // Each is COLUMN[:n][:r]. `numeric` and `reverse` are for those that say neither.
  ColumnOrder(std::vector<std::string> keys, bool numeric, bool reverse, char mark) : mark_(mark) {
    for (std::string& name : keys) {
      Column column;
      for (std::size_t colon = 0;
           (colon = name.rfind(':')) != name.npos && colon + 1 < name.size() &&
           name.find_first_not_of("nr", colon + 1) == name.npos;
           name.resize(colon)) {
        column.numeric |= name.find('n', colon) != name.npos;
        column.reverse |= name.find('r', colon) != name.npos;
      }
      if (!column.numeric && !column.reverse) column = {numeric, reverse};
      columns_.push_back(column);
      names_.push_back(std::move(name));
    }
  }

  const std::vector<std::string>& names() const { return names_; }

  // It lasts until the next call.
  std::string_view key_of(const auto& row) {
    key_.clear();
    for (std::size_t number = 0; number < columns_.size(); ++number) {
      const auto cell = named_cell(row, number, names_[number]);
      if (!cell || (cell->text.empty() && columns_[number].numeric)) {
        key_ += '\xff';
        continue;
      }
      const std::size_t first = key_.size();
      // JSON knows its numbers, which come before its strings. No number's bytes start with 0xfe.
      if (columns_[number].numeric || (!cell->is_string && is_digit(cell->text.back()))) {
        NumberText(cell->text, mark_, names_[number]).append_order(key_);
      } else {
        append_text(key_ += '\xfe', cell->text);
      }
      if (columns_[number].reverse) invert_from(key_, first);
    }
    return key_;
  }

 private:
  struct Column {
    bool numeric = false;
    bool reverse = false;
  };

  std::vector<std::string> names_;
  std::vector<Column> columns_;
  char mark_;
  std::string key_;
};

}  // namespace mrapp
