#pragma once

#include "each_record.hpp"
#include "named_cells.hpp"

namespace mrapp {

// What dedup compares of a record: all of it, or its --field.
class ComparedText {
 public:
  explicit ComparedText(std::string field) : field_(std::move(field)) {}

  // A line of JSON Lines that holds no document.
  bool is_blank(const InputRecord& record) const {
    return !field_.empty() && record.row == nullptr && mr::Json::is_blank(record.text);
  }

  // Empty if the field has no value, which says nothing of whether two records are the same.
  [[gnu::always_inline]] std::optional<mr::Json::Field> of(const InputRecord& record) {
    if (field_.empty() && record.row == nullptr)
      return {{{record.text.data(), record.text.size()}}};  // in halves, as EachRecord does
    return of_parsed(record);
  }

 private:
  std::optional<mr::Json::Field> of_parsed(const InputRecord& record) {
    if (field_.empty()) return {{record.rows->plain_text_of(*record.row)}};
    if (record.row != nullptr) return named_cell(*record.row, 0, field_);
    document_.parse(record.text);
    const mr::Json::Field value = document_.at(field_);
    if (!value.is_string && (value.text == "null" || value.text == "NaN")) return std::nullopt;
    return value;
  }

  std::string field_;
  mr::Json document_;
};

}  // namespace mrapp
