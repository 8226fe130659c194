// The input is a byte of options, and a file of CSV.
#include "format/csv/file_start.hpp"
#include "format/csv/row_parser.hpp"
#include "fuzz/harness.hpp"

namespace mr::fuzz {

std::vector<std::string> seeds() {
  return {"\1a,b\n1,\"x\"\"\r\ny\"\n", "\3sep=;\r\nTitle;;\na;b;c\r1,5;\"2\"x;\n", "\2\"a\n\t\""};
}

void test(std::string_view input) {
  const unsigned flags = take_byte(input);
  const CsvOptions options{.quotes = (flags & 4U) == 0, .has_header = (flags & 1U) != 0};
  detail::RowParser row({',', options.quotes});
  try {
    const auto start = detail::read_csv_start(input, true, "", options);
    require(start && start->size <= input.size(), "a whole file has a start");
    row.syntax.separator = start.value_or(detail::CsvStart{}).header.separator;
  } catch (const std::invalid_argument&) {
    return;
  }
  for (detail::RowParser again(row.syntax); !input.empty(); input.remove_prefix(row.size())) {
    require(row.parse(input, true) && row.size() > 0, "any bytes are rows");
    if (again.parse(input.substr(0, input.size() / 2), false))
      require(again.size() == row.size() && again.cells == row.cells, "a row needs no later bytes");
  }
}

}  // namespace mr::fuzz
