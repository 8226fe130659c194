#include <simdjson.h>

#include <stdexcept>

#include "base/text.hpp"
#include "format/codec/text_check.hpp"
#include "format/read/python_json.hpp"
#include "mr/formats.hpp"

namespace mr {

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

namespace {

constexpr std::string_view json_blanks = " \t\r";

// Any line of a file may be the first that some task reads, so this knows the inner lines too.
std::string hint_at_layout(std::string_view line) {
  const std::size_t first = line.find_first_not_of(json_blanks);
  if (first == std::string_view::npos) return {};
  const char last = line[line.find_last_not_of(json_blanks)];
  if (first == 0 && line[0] == '[' && (last != ']' || line.find('{') != std::string_view::npos))
    return std::string("; ") + detail::json_array_advice;
  const bool unfinished = last == '{' || last == '[' || last == ',';
  const bool inner = line[first] == '}' || line[first] == ']' || line[first] == '"' ||
                     (line[first] == '{' ? last == ']' : first > 0);
  if (!unfinished && !inner) return {};
  return "; this looks like a line of pretty-printed JSON or of a JSON array, not JSON Lines; "
         "convert the file with jq -c . or, if it is an array, jq -c '.[]'";
}

bool is_array_of_objects(simdjson::dom::element document) { return document.at(0).is_object(); }

// The parser limits the depth.
void visit_element(simdjson::dom::element value, Json::Visitor& visitor) {
  using Type = simdjson::dom::element_type;
  switch (value.type()) {
    case Type::OBJECT: {
      const simdjson::dom::object object = value.get_object().value_unsafe();
      visitor.begin_object();
      for (const auto member : object) {
        if (visitor.key(member.key)) visit_element(member.value, visitor);
      }
      return visitor.end();
    }
    case Type::ARRAY: {
      const simdjson::dom::array array = value.get_array().value_unsafe();
      visitor.begin_array();
      for (const auto item : array) visit_element(item, visitor);
      return visitor.end();
    }
    case Type::STRING:
      return visitor.string(value.get_string().value_unsafe());
    case Type::INT64:
      return visitor.integer(value.get_int64().value_unsafe());
    case Type::UINT64:
      return visitor.large_integer(value.get_uint64().value_unsafe());
    case Type::DOUBLE:
      return visitor.number(value.get_double().value_unsafe());
    case Type::BOOL:
      return visitor.boolean(value.get_bool().value_unsafe());
    default:
      return visitor.null();
  }
}

}  // namespace

struct Json::Parser {
  simdjson::dom::parser parser;
  simdjson::dom::element document;
  std::string found;
  bool wrapped = false;  // the parser was given `strict`, and not the text itself
  std::string strict;
  bool is_whole_file = false;
};

Json::Json() : parser_(std::make_unique<Parser>()) {}
Json::~Json() = default;

bool Json::is_blank(std::string_view line) {
  return !line.starts_with('{') &&
         detail::without_marks(line).find_first_not_of(json_blanks) == std::string_view::npos;
}

void Json::parse(std::string_view text) {
  text_ = detail::without_marks(text);
  Parser& state = *parser_;
  const auto parse_strictly = [&](std::string_view json) {
    return state.parser.parse(json.data(), json.size()).get(state.document);
  };
  state.is_whole_file = false;
  state.wrapped = parse_strictly(text_) != simdjson::SUCCESS;
  if (!state.wrapped) return;
  detail::wrap_python_values(text_, state.strict);
  if (const auto error = parse_strictly(state.strict)) {
    std::string why = simdjson::error_message(error);
    if (why.ends_with('.')) why.pop_back();
    throw std::invalid_argument("malformed JSON: " + why + hint_at_layout(text_));
  }
}

std::optional<Json::Field> Json::find(std::string_view name) const {
  simdjson::dom::element value;
  simdjson::dom::object object;
  bool found =
      name.starts_with('/') && parser_->document.at_pointer(name).get(value) == simdjson::SUCCESS;
  if (!found && parser_->document.get(object) == simdjson::SUCCESS) {
    // Of a repeated name the last counts, as in Python and jq.
    for (const auto member : object) {
      if (member.key != name) continue;
      value = member.value;
      found = true;
    }
  } else if (!found && parser_->is_whole_file && is_array_of_objects(parser_->document)) {
    throw std::invalid_argument(detail::json_array_advice);
  }
  if (!found) return std::nullopt;
  std::string_view text;
  if (value.get(text) == simdjson::SUCCESS) {
    return parser_->wrapped ? detail::unwrap_string(text, parser_->found) : Field{text, true};
  }
  parser_->found = simdjson::minify(value);
  if (parser_->wrapped) parser_->found = detail::unwrap_json(parser_->found);
  return Field{parser_->found};
}

bool Json::visit(Visitor& visitor) const {
  if (parser_->is_whole_file && is_array_of_objects(parser_->document))
    throw std::invalid_argument(detail::json_array_advice);
  if (!parser_->wrapped) visit_element(parser_->document, visitor);
  return !parser_->wrapped;
}

Json::Field Json::at(std::string_view name) const {
  if (const auto field = find(name)) return *field;
  throw std::invalid_argument("there is no field " + detail::quote(name) + hint_at_layout(text_));
}

bool JsonLines::read(Cursor& in, Json& document) {
  while (!in.done()) {
    const std::uint64_t offset = in.offset();
    Line line = in.peek_line(0).value_or(Line{});
    bool is_whole_file = false;
    if (in.begin() == 0 && offset <= detail::byte_order_mark.size() && line.text.starts_with('[')) {
      is_whole_file = !in.peek_line(line.size());
      line = in.peek_line(0).value_or(Line{});  // the peek may have moved it
    }
    in.skip(line.size());
    if (Json::is_blank(line.text)) continue;
    in.mark(offset, 1);
    try {
      document.parse(line.text);
    } catch (const std::invalid_argument& error) {
      in.fail(offset, error.what());
    }
    document.parser_->is_whole_file = is_whole_file;
    return true;
  }
  return false;
}

}  // namespace mr
