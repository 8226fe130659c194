#include "base/errors.hpp"
#include "format/input/splits.hpp"
#include "format/read/line_reader.hpp"
#include "support/files.hpp"
#include "support/property.hpp"

namespace mr::detail {
namespace {

using Found = std::vector<std::pair<std::uint64_t, std::string>>;

Found read_in_splits(const InputFile& file, std::uint64_t split, const std::string& delimiter,
                     std::uint64_t record_size = 0) {
  const JobSpec job;
  Readers readers(job, Budget{}, delimiter, record_size);
  RecordReader* const reader = &readers.of(file);
  Found found;
  for (const Piece& piece : make_splits({file}, split)) {
    reader->open(file, piece.offset, piece.size);
    while (const auto records = reader->next(Unit::record)) {
      for (const RecordSpan span : records->spans) {
        found.emplace_back(records->offset + span.begin,
                           records->bytes.substr(span.begin, span.size));
      }
    }
  }
  return found;
}

Found split_plainly(const std::string& text, const std::string& delimiter) {
  const std::string ending = delimiter.empty() ? "\n" : delimiter;
  Found found;
  for (std::size_t at = text.starts_with("\xef\xbb\xbf") ? 3 : 0; at < text.size();) {
    const std::size_t end = std::min(text.find(ending, at), text.size());
    std::string record = text.substr(at, end - at);
    if (delimiter.empty() && end < text.size() && record.ends_with('\r')) record.pop_back();
    found.emplace_back(at, record);
    at = end + ending.size();
  }
  return found;
}

class Reader : public testing::Test {
 protected:
  InputFile write(std::string_view text) const { return test::write_file(directory_ / "in", text); }
  test::TemporaryDirectory directory_;
};

TEST_F(Reader, GivesEachRecordOnceAtEverySplitSize) {
  test::check([&](bool marked) {
    const auto delimiter = *rc::gen::element<std::string>("", "", "\r", "\n\n", "a\na", "\r\n");
    const std::string text =
        (marked ? "\xef\xbb\xbf" : "") + *rc::gen::scale(0.4, test::text_of("aa\n\n\r\xff"));
    RC_PRE(!delimiter.empty() || text.find('\n') != text.npos || text.find('\r') == text.npos);
    const InputFile file = write(text);
    for (std::uint64_t split = 1; split <= text.size(); ++split) {
      RC_ASSERT(read_in_splits(file, split, delimiter) == split_plainly(text, delimiter));
    }
  });
}

TEST_F(Reader, BlocksAreWholeLinesAndCoverTheFileOnce) {
  test::check(
      [&] {
        const std::string text = *rc::gen::scale(600, test::text_of("abc\n"));
        const InputFile file = write(text);
        const auto reader = std::make_unique<LineReader>(Budget{}, "");
        std::string joined;
        std::size_t lines = 0;
        for (const Piece& piece : make_splits({file}, *rc::gen::element(100, 16384, 40'000))) {
          reader->open(file, piece.offset, piece.size);
          while (const auto block = reader->next(Unit::block)) {
            RC_ASSERT(joined.empty() || joined.ends_with('\n'));
            joined += block->bytes;
            lines += reader->records_in_chunk();
          }
        }
        RC_ASSERT(joined == text);
        RC_ASSERT(lines == split_plainly(text, "").size());
      },
      30);
}

TEST_F(Reader, TakesRecordsLongerThanOneRead) {
  const std::string text =
      "a\n" + std::string(Budget{}.record(), 'b') + "\r\n" + std::string(50'000, 'c');
  for (const std::uint64_t split : {1000, 16384, 1'000'000}) {
    EXPECT_EQ(read_in_splits(write(text), split, ""), split_plainly(text, ""));
  }
}

TEST_F(Reader, RefusesARecordPastTheLimit) {
  EXPECT_THROW(read_in_splits(write(std::string(Budget{}.record() + 1, 'b') + '\n'), MiB, ""),
               Fatal);
}

TEST_F(Reader, RefusesAFileWithOnlyCarriageReturns) {
  EXPECT_THROW(read_in_splits(write("a\rb\r"), 2, ""), Fatal);
}

TEST_F(Reader, NoticesAFileThatShrank) {
  const InputFile file = write("one\ntwo\n");
  write("one\n");
  EXPECT_THROW(read_in_splits(file, 100, ""), Fatal);
}

TEST_F(Reader, GivesEachFixedRecordOnceAtEverySplitSize) {
  const InputFile file = write("ab\ncd\r\xef\xbb\xbf");
  for (std::uint64_t split = 1; split <= 10; ++split) {
    EXPECT_EQ(read_in_splits(file, split, "", 3),
              (Found{{0, "ab\n"}, {3, "cd\r"}, {6, "\xef\xbb\xbf"}}));
  }
}

TEST(Splits, DefaultsFillALargeMachineAndTakeTenPetabytes) {
  EXPECT_EQ(default_reducers(0), 1);
  EXPECT_EQ(default_reducers(100'000'000'000), 1491);
  // Of a pipeline that 0.1.0 began.
  EXPECT_EQ(default_reducers(100'000'000'000, 64 << 20, 64), 309);
  constexpr std::uint64_t ten_petabytes = 10'000'000'000'000'000;
  EXPECT_EQ(default_reducers(ten_petabytes), max_reducers);
  const std::vector<InputFile> files(1000, {"file", ten_petabytes / 1000});
  const auto maps =
      task_sizes(files, make_splits(files, default_split_size(ten_petabytes, 20'000))).size();
  EXPECT_GE(maps, 200'000);
  EXPECT_LE(maps, 230'000);
}

TEST(Splits, PackSmallFilesAndCutLargeOnes) {
  const std::vector<InputFile> files{{"a", 3}, {"b", 0}, {"c", 4}, {"d", 15}};
  const auto pieces = make_splits(files, 10);
  EXPECT_EQ(task_sizes(files, pieces), (std::vector<std::uint64_t>{10, 10, 2}));
  EXPECT_EQ(pieces.size(), 5);
}

}  // namespace
}  // namespace mr::detail
