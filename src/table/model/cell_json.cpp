#include "table/model/cell_json.hpp"

#include <fmt/format.h>
#include <simdjson.h>
#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>

#include "base/base64.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/codec/text_check.hpp"
#include "mr/json_object.hpp"
#include "table/model/mutation.hpp"

namespace mr::detail::tables {
namespace {

namespace dom = simdjson::dom;

void append_member(std::string& text, std::string_view name, std::string_view bytes) {
  text += name;
  if (!is_utf8(bytes)) {
    text.append("_base64\": \"").append(to_base64(bytes)) += '"';
  } else {
    append_json_string(text.append("\": "), bytes);
  }
}

// The members of an object, each of which must be taken.
class Members {
 public:
  Members(dom::element element, std::deque<std::string>& decoded) : decoded_(decoded) {
    dom::object object;
    if (element.get(object) != simdjson::SUCCESS) {
      refuse(element.is_array() ? json_array_advice : "this is not a JSON object");
    }
    for (const auto member : object) {
      if (count_ == members_.size()) refuse("there are too many fields");
      members_[count_++] = {member.key, member.value};
    }
  }

  std::optional<dom::element> take(std::string_view name, std::string_view suffix = {}) {
    for (std::size_t index = 0; index < count_; ++index) {
      const std::string_view key = members_[index].first;
      if (key.size() == name.size() + suffix.size() && key.starts_with(name) &&
          key.ends_with(suffix))
        return std::exchange(members_[index], members_[--count_]).second;
    }
    return std::nullopt;
  }

  std::optional<std::string_view> bytes(std::string_view name) {
    const auto plain = take(name);
    const auto field = plain ? plain : take(name, "_base64");
    std::string_view text;
    if (!field) return std::nullopt;
    if (field->get(text) != simdjson::SUCCESS)
      refuse("the field " + quote(name) + " must be a string");
    if (plain) return text;
    auto bytes = from_base64(text);
    if (!bytes) refuse(fmt::format("the field '{}_base64' is not base64", name));
    return decoded_.emplace_back(std::move(*bytes));
  }
  std::string_view required_bytes(std::string_view name) {
    if (const auto text = bytes(name)) return *text;
    refuse("there is no field " + quote(name));
  }

  std::int64_t integer(std::string_view name, std::int64_t otherwise) {
    const auto field = take(name);
    if (!field || field->is_null()) return otherwise;
    if (field->is_int64()) return field->get_int64().value_unsafe();
    // pandas writes 5.0 in a column that has gaps.
    double number = 0;
    if (field->get(number) != simdjson::SUCCESS || std::abs(number) >= 0x1p53 ||
        number != std::trunc(number))
      refuse("the field " + quote(name) + " must be a whole number of at most 63 bits");
    return static_cast<std::int64_t>(number);
  }
  Timestamp time() {
    const Timestamp time = integer("time", INT64_MIN);
    if (time < 0 && time != INT64_MIN) refuse("a time cannot be negative");
    return std::max(time, current_time);
  }

  void require_all_taken() const {
    if (count_ > 0)
      refuse("the field " + excerpt(members_[0].first) + " is unknown here, or is given twice");
  }

 private:
  std::deque<std::string>& decoded_;
  std::array<std::pair<std::string_view, dom::element>, 8> members_;
  std::size_t count_ = 0;
};

void add_change(Members change, RowMutation& mutation) {
  if (const auto set = change.bytes("set")) {
    const std::string_view value = change.required_bytes("value");
    mutation.set(*set, value, change.time());
  } else if (const auto column = change.bytes("delete")) {
    const Timestamp from = change.integer("from", 0);
    mutation.delete_column(*column, from, change.integer("until", end_of_time));
  } else if (const auto family = change.bytes("delete_family")) {
    mutation.delete_family(*family);
  } else if (const auto counter = change.bytes("increment")) {
    mutation.add(*counter, change.integer("by", 1));
  } else if (const auto whole = change.take("delete_row")) {
    if (!whole->is_bool() || !whole->get_bool().value_unsafe())
      refuse("the field 'delete_row' must be true");
    mutation.delete_row();
  } else {
    refuse("a change needs one of the fields set, delete, delete_family, delete_row and increment");
  }
  change.require_all_taken();
}

}  // namespace

void append_json(std::string& text, const Cell& cell) {
  append_member(text, "{\"row", cell.row);
  append_member(text, ", \"column", cell.column);
  const fmt::format_int time(cell.time);
  text.append(", \"time\": ").append(time.data(), time.size());
  append_member(text, ", \"value", cell.value);
  text += "}\n";
}

struct CellParser::State {
  Members parse(std::string_view line) {
    line = without_marks(line);
    decoded.clear();
    dom::element document;
    if (const auto error = parser.parse(line.data(), line.size()).get(document)) {
      if (line.starts_with('[')) refuse(json_array_advice);
      refuse(fmt::format("malformed JSON ({}); each line must be one whole object",
                         simdjson::error_message(error)));
    }
    return {document, decoded};
  }

  dom::parser parser;
  std::deque<std::string> decoded;
};

CellParser::CellParser() : state_(std::make_unique<State>()) {}
CellParser::~CellParser() = default;

Cell CellParser::cell(std::string_view line) {
  Members members = state_->parse(line);
  if (members.take("changes")) refuse("this is a mutation and not a cell; use table apply");
  const Cell cell{members.required_bytes("row"), members.required_bytes("column"), members.time(),
                  members.required_bytes("value")};
  members.require_all_taken();
  require_cell_limits(cell);
  return cell;
}

RowMutation CellParser::mutation(std::string_view line) {
  Members members = state_->parse(line);
  RowMutation mutation(members.required_bytes("row"));
  const auto field = members.take("changes");
  dom::array changes;
  if (!field || field->get(changes) != simdjson::SUCCESS)
    refuse("a mutation needs a list named 'changes'; for cells, use table load");
  members.require_all_taken();
  for (const dom::element change : changes) add_change({change, state_->decoded}, mutation);
  return mutation;
}

}  // namespace mr::detail::tables
