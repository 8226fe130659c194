// The syntax of CSV, as Python's csv module reads it: a quote opens a cell only at its start, and
// CR, LF and CRLF each end a row.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/scan.hpp"

namespace mr::detail {

struct CsvSyntax {
  char separator = ',';
  bool quotes = true;

  bool ends_cell(char byte) const { return byte == separator || byte == '\n' || byte == '\r'; }
};

class RowParser {
 public:
  explicit RowParser(CsvSyntax given = {}) : syntax(given) {}

  // Takes the row that starts `bytes`. False if more of them are needed, which is never so if they
  // reach the end of the file.
  bool parse(std::string_view bytes, bool reach_end);

  std::size_t size() const { return text.size() + ending.size(); }
  // It has nothing but separators and spaces.
  bool is_empty() const { return (cells[0].empty() || cells[0][0] <= ' ') && has_no_text(); }
  std::size_t filled_cells() const;

  CsvSyntax syntax;
  std::string_view text;
  std::string_view ending;
  std::vector<std::string_view> cells;  // without their quotes
  bool has_quotes = false;
  bool is_unclosed = false;
  bool has_stray_quote = false;  // a cell of several lines goes on after its closing quote

 private:
  std::size_t pass_quoted(std::string_view bytes, std::size_t open);
  void remove_quotes();
  bool has_no_text() const;

  decltype(Scanner::csv_masks) find_ = scanner().csv_masks;
  std::string unquoted_;
};

std::string_view without_spaces(std::string_view cell);
// Whatever the case of their ASCII letters.
bool is_same_name(std::string_view one, std::string_view other);

}  // namespace mr::detail
