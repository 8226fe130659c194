#include "format/csv/file_start.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/text.hpp"
#include "format/csv/row_parser.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t rows_looked_at = 200;

struct FirstRow {
  std::size_t number = 0;  // from 1, with the empty ones
  std::string_view text;
  std::string_view ending;
  std::vector<std::string> cells;
  std::size_t filled = 0;
};

// The first rows that are not empty, as one separator would have them.
struct Parsing {
  Parsing(std::string_view head, bool is_all, CsvSyntax given, std::size_t first_number)
      : syntax(given) {
    RowParser parser(syntax);
    std::map<std::size_t, std::size_t> widths;
    for (std::size_t number = 1;
         !head.empty() && rows.size() < rows_looked_at && parser.parse(head, is_all); ++number) {
      head.remove_prefix(parser.size());
      if (number < first_number || parser.is_empty()) continue;
      rows.push_back({number, parser.text, parser.ending, {}, parser.filled_cells()});
      for (const auto cell : parser.cells) rows.back().cells.emplace_back(cell);
      ++widths[parser.cells.size()];
    }
    for (const auto& [cells, count] : widths) {
      if (count >= agreeing) std::tie(width, agreeing) = std::pair(cells, count);
    }
  }

  CsvSyntax syntax;
  std::vector<FirstRow> rows;
  std::size_t width = 0;     // the commonest number of cells
  std::size_t agreeing = 0;  // the rows that have it
};

bool names_all(const FirstRow& row, const std::vector<std::string>& columns) {
  return !columns.empty() && std::ranges::all_of(columns, [&](const std::string& name) {
    return std::ranges::any_of(
        row.cells, [&](auto& cell) { return is_same_name(without_spaces(cell), name); });
  });
}

Parsing choose_separator(std::string_view head, bool is_all, std::string_view path,
                         const CsvOptions& options) {
  const auto read = [&](char separator) {
    return Parsing(head, is_all, {separator, options.quotes}, options.header_row);
  };
  if (options.separator != 0) return read(options.separator);
  const char usual = Csv::suffix_of(path) == ".tsv" ? '\t' : ',';
  // Names that were asked for settle it. So does the suffix .tsv, since only that is never loose.
  const auto merit = [&](const Parsing& parsing) {
    const bool splits = parsing.width > 1;
    const auto named = [&](const FirstRow& row) {
      return row.cells.size() > 1 && names_all(row, options.columns);
    };
    return std::tuple(options.has_header && std::ranges::any_of(parsing.rows, named), splits,
                      splits && parsing.syntax.separator == '\t' && usual == '\t',
                      splits ? parsing.agreeing : 0);
  };
  Parsing best = read(usual);
  char rival = 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    if (separator == usual || head.find(separator) == std::string_view::npos) continue;
    Parsing other = read(separator);
    if (merit(other) == merit(best) && other.width > 1) rival = separator;
    if (merit(other) <= merit(best)) continue;
    best = std::move(other);
    rival = 0;
  }
  if (rival != 0 && !options.every_row) {
    throw std::invalid_argument(
        fmt::format("either {} or {} could separate its cells; name one with --separator",
                    quote({&best.syntax.separator, 1}), quote({&rival, 1})));
  }
  return best;
}

bool looks_like_number(std::string_view cell) {
  cell = without_spaces(cell);
  return cell.find_first_of("0123456789") != std::string_view::npos &&
         cell.find_first_not_of("0123456789+-.,eE") == std::string_view::npos;
}

// A spreadsheet pads a title with separators.
bool is_title(const FirstRow& row, std::size_t width) {
  return width > 1 && row.filled <= std::max<std::size_t>(width / 2, 1) &&
         (row.cells.size() < width || without_spaces(row.cells.back()).empty());
}

using FirstRows = std::vector<FirstRow>::const_iterator;

// The rows above it may be data, unless an empty row sets them apart or it heads numbers.
bool stands_out(FirstRows header, FirstRows end) {
  if (header->number > (header - 1)->number + 1) return true;
  return std::any_of(header + 1, end, [](const FirstRow& row) {
    return std::ranges::any_of(row.cells, looks_like_number);
  });
}

const FirstRow& find_header(const Parsing& parsing, const CsvOptions& options) {
  const auto& rows = parsing.rows;
  if (options.header_row != 0) return rows[0];
  auto header =
      std::ranges::find_if(rows, [&](auto& row) { return !is_title(row, parsing.width); });
  if (header == rows.end()) header = rows.begin();
  const auto refuse = [&](const char* doubt) {
    throw std::invalid_argument(fmt::format(
        "{}; give --no-header if there is no header, or --header-row {} if that row is it", doubt,
        header->number));
  };
  for (std::size_t number = 1; number <= parsing.width; ++number) {
    if (std::ranges::count(options.columns, std::to_string(number)) > 0)
      refuse("a number may be a column's name or its place");
  }
  // Never below a whole row, which would be lost.
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    const bool is_wide = row->cells.size() >= parsing.width;
    if (names_all(*row, options.columns) && (is_wide || row == header)) return *row;
    if (is_wide && !is_title(*row, parsing.width)) break;
  }
  // With names that are not there, the message about those is the better one.
  if (!options.columns.empty()) return *header;
  if (std::ranges::any_of(header->cells, looks_like_number))
    refuse("the row that would be the header holds a number, so it may be data");
  if (header != rows.begin() && !stands_out(header, rows.end())) {
    throw std::invalid_argument(fmt::format(
        "row {0} may be a title or the header; give --header-row {1} or --header-row {0}",
        rows[0].number, header->number));
  }
  return *header;
}

}  // namespace

std::optional<CsvStart> read_csv_start(std::string_view head, bool is_all, std::string_view path,
                                       const CsvOptions& options) {
  // Excel reads such a line, and does not count it as a row.
  const bool names_separator = head.size() > 5 && head.starts_with("sep=") &&
                               std::string_view("\"\r\n\0", 4).find(head[4]) == head.npos &&
                               (head[5] == '\n' || head[5] == '\r') && !options.every_row;
  CsvOptions chosen = options;
  if (names_separator && chosen.separator == 0) chosen.separator = head[4];
  const std::string_view rest = head.substr(!names_separator                     ? 0
                                            : head.substr(5).starts_with("\r\n") ? 7
                                                                                 : 6);

  const Parsing parsing = choose_separator(rest, is_all, path, chosen);
  if (!is_all && parsing.rows.size() < (options.every_row ? 1 : 3)) return std::nullopt;
  CsvStart start{{.separator = parsing.syntax.separator, .quotes = options.quotes}};
  if (parsing.rows.empty()) {
    start.size = options.every_row ? 0 : head.size();
    return start;
  }
  const bool has_header = options.has_header && !options.every_row;
  const FirstRow& first = has_header ? find_header(parsing, chosen) : parsing.rows[0];
  if (!first.ending.empty() && first.ending != "\r") start.header.ending = first.ending;
  if (has_header) {
    for (const std::string& cell : first.cells)
      start.header.names.emplace_back(without_spaces(cell));
    start.header.text = first.text;
    start.size = static_cast<std::size_t>(first.ending.end() - head.begin());
    return start;
  }
  std::size_t width = parsing.width;
  for (const FirstRow& row : parsing.rows)
    width = options.short_rows ? std::max(width, row.cells.size()) : width;
  for (std::size_t number = 1; number <= width; ++number)
    start.header.names.push_back(std::to_string(number));
  start.size = head.size() - rest.size();
  return start;
}

}  // namespace mr::detail
