// The cells that a job has named, of a row of CSV or a JSON document alike.
#pragma once

#include <mr/csv.hpp>
#include <mr/formats.hpp>
#include <optional>
#include <utility>

namespace mrapp {

// Each is empty if the cell is blank, missing or null. In CSV `is_string` is always true.
inline std::optional<mr::Json::Field> named_cell(const mr::CsvRow& row, std::size_t number,
                                                 const std::string& /*name*/) {
  const std::string_view text = row[number];
  if (text.find_first_not_of(' ') == text.npos) return std::nullopt;
  return mr::Json::Field{text, true};
}

inline std::optional<mr::Json::Field> named_cell(const mr::Json& document, std::size_t /*number*/,
                                                 const std::string& name) {
  const auto field = document.find(name);
  return field && (field->is_string || field->text != "null") ? field : std::nullopt;
}

// Parses in the map, and not in a reader, so that --skip-bad-records can skip a malformed line.
template <class Map>
struct EachDocument {
  Map map;
  mr::Json document;

  void operator()(std::string_view line, auto& out) {
    if (mr::Json::is_blank(line)) return;
    document.parse(line);
    map(std::as_const(document), out);
  }
  void teardown(auto& out) {
    if constexpr (requires { map.teardown(out); }) map.teardown(out);
  }
};

}  // namespace mrapp
