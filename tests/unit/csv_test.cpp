#include <mr/mapreduce.hpp>

#include "format/input/splits.hpp"
#include "format/read/cursor_reader.hpp"
#include "support/files.hpp"
#include "support/property.hpp"

namespace mr::test {
namespace {

using Table = std::vector<std::vector<std::string>>;

// Each row's cells, or with `every_row` its bytes.
Table csv_in_splits(const detail::InputFile& file, std::uint64_t split, const CsvOptions& options) {
  detail::CursorReader reader(std::make_unique<Csv>(options), detail::Budget{});
  Table rows;
  for (const detail::Piece& piece : detail::make_splits({file}, split)) {
    reader.open(file, piece.offset, piece.size);
    while (const auto record = reader.next(detail::Unit::record)) {
      const auto& row = *static_cast<const CsvRow*>(record->object);
      auto& cells = rows.emplace_back();
      if (options.every_row) cells.push_back(std::string(row.text()).append(row.ending()));
      for (std::size_t i = 0; !options.every_row && i < row.size(); ++i) cells.emplace_back(row[i]);
    }
  }
  return rows;
}

TEST(Csv, AnyBytesAreCutIntoTheSameRowsAtEverySplitSize) {
  const TemporaryDirectory directory;
  check([&](bool marked) {
    // Some have no quote for longer than a split first looks back.
    const std::string text = *rc::gen::scale(0.5, text_of("a,,\"\"\n\r")) +
                             std::string(*rc::gen::element(0, 0, 0, 1100), '\n') +
                             *rc::gen::scale(0.3, text_of("a,\"\n"));
    const auto file = write_file(directory / "in", (marked ? "\xef\xbb\xbf" : "") + text);
    const CsvOptions options{.separator = ',', .every_row = true};
    const Table whole = csv_in_splits(file, file.size + 1, options);
    std::string joined;
    for (const auto& row : whole) joined += row[0];
    RC_ASSERT(joined == text);
    for (std::uint64_t split = 1; split <= file.size; split += text.size() > 200 ? 97 : 1)
      RC_ASSERT(csv_in_splits(file, split, options) == whole);
  });
}

TEST(Csv, WhatIsWrittenIsReadBack) {
  const TemporaryDirectory directory;
  const Table rows{{"a,b", "1", "say \"x\"\r\n"}, {"", "2.5", std::string(300, '"')}};
  const auto job = Job<>("write").map(
      TextRecords{},
      [&](std::string_view /*line*/, auto& out) {
        out.emit(rows[0][0], 1, rows[0][2]);
        out.emit(std::optional<int>(), 2.5, rows[1][2]);
      },
      Csv({.columns = {"x", "y", "z"}}));
  const std::string text = run_on_lines(job, {"once"}).text();
  EXPECT_TRUE(text.starts_with("x,y,z\n\"a,b\",1,"));
  const auto file = write_file(directory / "in", text);
  EXPECT_EQ(csv_in_splits(file, 5, {}), rows);
  EXPECT_EQ(csv_in_splits(file, 5, {.columns = {"y", "x"}}), (Table{{"1", "a,b"}, {"2.5", ""}}));
}

}  // namespace
}  // namespace mr::test
