#include "format/csv/row_parser.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace mr::detail {

std::string_view without_spaces(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of(" \t"), cell.size()));
  return cell.substr(0, cell.find_last_not_of(" \t") + 1);
}

bool is_same_name(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other, {}, lowercase, lowercase);
}

// Returns the position after the closing quote, or npos if there is none.
std::size_t RowParser::pass_quoted(std::string_view bytes, std::size_t open) {
  for (std::size_t at = open + 1;; at += 2) {
    at = bytes.find('"', at);
    if (at == std::string_view::npos) return at;
    if (at + 1 < bytes.size() && bytes[at + 1] == '"') continue;
    if (at + 1 < bytes.size() && !syntax.ends_cell(bytes[at + 1]))
      has_stray_quote |= bytes.substr(open, at - open).find_first_of("\r\n") != bytes.npos;
    return at + 1;
  }
}

bool RowParser::parse(std::string_view bytes, bool reach_end) {
  cells.clear();
  has_quotes = is_unclosed = has_stray_quote = false;
  const char* const data = bytes.data();
  const char separator = syntax.separator;
  std::size_t cell = 0;
  bool cells_have_quotes = false;
  const auto end_row = [&](std::size_t at, std::size_t ending_size) {
    cells.emplace_back(data + cell, at - cell);
    text = {data, at};
    ending = {data + at, ending_size};
    if (cells_have_quotes) remove_quotes();
    return true;
  };

  for (std::size_t window = 0; window < bytes.size();) {
    std::size_t next_window = window + 64;
    auto [separators, others] = find_(data + window, bytes.size() - window, separator);
    const auto first_of = [window](std::uint64_t mask) {
      return window + static_cast<std::size_t>(std::countr_zero(mask));
    };
    for (;; others &= others - 1) {
      const std::uint64_t up_to_other = others ^ (others - 1);
      for (std::uint64_t ends = separators & up_to_other; ends != 0; ends &= ends - 1) {
        cells.emplace_back(data + cell, first_of(ends) - cell);
        cell = first_of(ends) + 1;
      }
      if (others == 0) break;
      separators &= ~up_to_other;
      const std::size_t at = first_of(others);
      if (data[at] == '\n') return end_row(at, 1);
      if (data[at] == '\r') {
        if (at + 1 == bytes.size()) return reach_end && end_row(at, 1);
        return end_row(at, data[at + 1] == '\n' ? 2 : 1);
      }
      if (at != cell || !syntax.quotes) continue;
      has_quotes = true;
      // Usually the next quote is near, and a separator follows it.
      const std::uint64_t later = others & (others - 1);
      const std::uint64_t next = later & -later;
      if ((next << 1U & separators) != 0 && data[first_of(next)] == '"') {
        cells.emplace_back(data + at + 1, first_of(next) - at - 1);
        cell = first_of(next) + 2;
        separators &= -(next << 2U);
        others = later;
        continue;
      }
      cells_have_quotes = true;
      const std::size_t after = pass_quoted(bytes, at);
      is_unclosed = after == std::string_view::npos;
      if (after - window >= 64) {
        next_window = after;
        break;
      }
      const std::uint64_t from_closing_quote = ~std::uint64_t{0} << (after - window - 1);
      separators &= from_closing_quote;
      others &= from_closing_quote;
    }
    window = next_window;
  }
  return reach_end && end_row(bytes.size(), 0);
}

void RowParser::remove_quotes() {
  unquoted_.clear();
  for (std::string_view& cell : cells) {
    if (!cell.starts_with('"')) continue;
    std::string_view rest = cell.substr(1);
    std::size_t quote = rest.find('"');
    if (!rest.empty() && quote == rest.size() - 1) {
      cell = rest.substr(0, quote);
      continue;
    }
    if (unquoted_.empty()) unquoted_.reserve(text.size());  // so that earlier cells stay in place
    const std::size_t first = unquoted_.size();
    for (; quote != rest.npos && rest.substr(quote).starts_with("\"\""); quote = rest.find('"')) {
      unquoted_ += rest.substr(0, quote + 1);
      rest.remove_prefix(quote + 2);
    }
    unquoted_ += rest.substr(0, quote);
    if (quote != rest.npos) unquoted_ += rest.substr(quote + 1);
    cell = std::string_view(unquoted_).substr(first);
  }
}

bool RowParser::has_no_text() const {
  // See CsvHeader::keep_if_empty().
  return filled_cells() == 0 && !(has_quotes && (cells.size() == 1 || text.rfind('"') == 1));
}

std::size_t RowParser::filled_cells() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(cells, [](auto cell) { return !without_spaces(cell).empty(); }));
}

}  // namespace mr::detail
