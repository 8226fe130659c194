#include <fmt/format.h>

#include "apps/mrapp/stream/hadoop_lines.hpp"
#include "base/errors.hpp"
#include "format/codec/gzip.hpp"
#include "format/input/splits.hpp"
#include "format/read/cursor_reader.hpp"
#include "format/write/file_sink.hpp"
#include "mr/mapreduce.hpp"
#include "support/files.hpp"
#include "support/property.hpp"

namespace mr::detail {
namespace {

using Texts = std::vector<std::string>;

std::string show(std::string_view text) { return std::string(text); }
std::string show(const Json& document) { return std::string(document.at("k").text); }
std::string show(const Sequence& read) {
  return fmt::format("{}|{}|{}", read.name, read.bases, read.quality);
}
template <class First, class Second>
std::string show(const std::pair<First, Second>& pair) {
  return fmt::format("{}|{}", pair.first, pair.second);
}

class Formats : public testing::Test {
 protected:
  template <class Format>
  Texts read(const Format& format, const InputFile& file, std::uint64_t split) const {
    CursorReader reader(std::make_unique<Format>(format), Budget{});
    Texts found;
    for (const Piece& piece :
         make_splits({file}, split, {.can_split = [&](auto&) { return reader.can_split(file); }})) {
      reader.open(file, piece.offset, piece.size);
      while (const auto chunk = reader.next(Unit::record)) {
        found.push_back(show(*static_cast<const typename Format::Record*>(chunk->object)));
      }
    }
    return found;
  }

  // Saves the lines in one of the ways that people do, and reads them at every split size.
  template <class Format>
  void expect_records(const Format& format, const Texts& lines, const Texts& records) const {
    const std::string ending = *rc::gen::element<std::string>("\n", "\r\n");
    std::string text = *rc::gen::element<std::string>("", "\xef\xbb\xbf");
    for (const std::string& line : lines) text += line + ending;
    if (!lines.empty() && !lines.back().empty() && *rc::gen::arbitrary<bool>())
      text.resize(text.size() - ending.size());
    const InputFile file = write(text);
    for (std::uint64_t split = 1; split <= text.size(); ++split)
      RC_ASSERT(read(format, file, split) == records);
  }

  static std::string word(const std::string& alphabet) {
    return *rc::gen::resize(6, test::text_of(alphabet));
  }
  static int count() { return *rc::gen::inRange(0, 7); }
  InputFile write(std::string_view bytes) const {
    return test::write_file(directory_ / "in", bytes);
  }

  static std::string record_file(const std::vector<std::pair<int, std::string>>& records) {
    StringSink file;
    BlockWriter writer;
    writer.begin(file);
    for (const auto& [key, value] : records) {
      std::string bytes;
      TaggedEncoder(bytes) << key << value;
      writer.add(file, bytes);
    }
    writer.end(file);
    return file.take();
  }

  test::TemporaryDirectory directory_;
};

TEST_F(Formats, FastqGivesEachRecordOnceThoughQualitiesStartWithAtOrPlus) {
  test::check(
      [&] {
        Texts lines;
        Texts records;
        Texts bases;
        for (int left = count(); left > 0; --left) {
          const std::string name = word("@+r");
          const std::string quality = word("@@+I");
          bases.emplace_back(quality.size(), 'A');
          lines.insert(lines.end(), {'@' + name, bases.back(), '+' + word("@"), quality});
          if (*rc::gen::inRange(0, 5) == 4) lines.emplace_back();
          records.push_back(show(Sequence{name, bases.back(), quality}));
        }
        expect_records(Fastq{}, lines, records);
        expect_records(Bases(2), lines, bases);
      },
      100);
}

TEST_F(Formats, MalformedFastqFailsAtEverySplitSize) {
  for (const char* middle : {"@b\nAC\n+\nI\n", "b\nAC\n+\nII\n", "@b\nAC\nII\n",
                             "@b\nAC\nGT\n+\nII\nI\n", ">b\nAC\n", "@b\n@C\n+\n+I\n"}) {
    const InputFile file = write(std::string("@a\nAC\n+\nII\n") + middle + "@c\nAC\n+\nII\n");
    for (std::uint64_t split = 1; split <= file.size; ++split)
      EXPECT_THROW(read(Fastq{}, file, split), Fatal);
  }
}

TEST_F(Formats, WrappedFastqGivesEachRecordOnce) {
  test::check(
      [&] {
        Texts lines{"@first", "AC", "G", "+", "@+", "@"};
        Texts records{"first|ACG|@+@"};
        for (int left = count(); left > 0; --left) {
          const std::string quality = word("@+I") + word("@+I");
          const std::string bases(quality.size(), 'A');
          for (const auto& [sign, text] : {std::pair("@r", bases), std::pair("+", quality)}) {
            lines.emplace_back(sign);
            const auto width = *rc::gen::inRange<std::size_t>(1, 5);
            for (std::size_t at = 0; at < text.size(); at += width)
              lines.push_back(text.substr(at, width));
          }
          records.push_back(show(Sequence{"r", bases, quality}));
        }
        expect_records(Fastq{}, lines, records);
      },
      20);
}

TEST_F(Formats, FastqAfterFastaFailsAtEverySplitSize) {
  const InputFile file = write(">a\nAAAAA\n@GATTACA\nCCCCC\n+\nGGGGG\n");
  for (std::uint64_t split = 1; split <= file.size; ++split) {
    EXPECT_THROW(read(Fasta{}, file, split), Fatal);
    EXPECT_THROW(read(Bases(4), file, split), Fatal);
  }
}

TEST_F(Formats, JoinedFilesMayEachHaveAByteOrderMark) {
  const auto expect_twice = [&](const auto& format, const char* text, const char* record) {
    const InputFile file = write(fmt::format("{0}{1}{0}{0}{1}{0}", "\xef\xbb\xbf", text));
    for (std::uint64_t split = 1; split <= file.size; ++split)
      EXPECT_EQ(read(format, file, split), Texts(2, record)) << split;
  };
  expect_twice(Fasta{}, ">a\nAC\n", "a|AC|");
  expect_twice(Bases(1), ">a\nAC\n", "AC");
  expect_twice(Fastq{}, "@a\nAC\n+\nII\n", "a|AC|II");
  expect_twice(JsonLines{}, "{\"k\": 1}\n", "1");
}

TEST_F(Formats, FastaGivesEachSequenceAndEachWindowOnce) {
  test::check(
      [&] {
        Texts lines;
        Texts records;
        Texts pieces;
        for (int left = count(); left > 0; --left) {
          const std::string name = word(">n");
          lines.push_back('>' + name);
          std::string all;
          std::vector<std::pair<std::size_t, std::size_t>> spans;
          for (int more = count(); more > 0; --more) {
            lines.push_back(word("ACGT"));
            if (!lines.back().empty()) spans.emplace_back(all.size(), lines.back().size());
            all += lines.back();
          }
          records.push_back(show(Sequence{name, all}));
          for (const auto& [start, size] : spans) pieces.push_back(all.substr(start, size + 4));
        }
        expect_records(Fasta{}, lines, records);
        expect_records(Bases(4), lines, pieces);
      },
      100);
}

TEST_F(Formats, KeyValueAndJsonLinesGiveEachRecordOnce) {
  test::check(
      [&] {
        Texts lines;
        Texts pairs;
        Texts documents;
        Texts keys;
        for (int left = count(); left > 0; --left) {
          const std::string& key = keys.emplace_back(word("ab"));
          const std::string value = word("c\t");
          lines.push_back(value.empty() ? key : fmt::format("{}\t{}", key, value));
          pairs.push_back(show(std::pair(key, value)));
          documents.insert(documents.end(), {word(" "), fmt::format(R"({{"k": "{}"}})", key)});
        }
        expect_records(KeyValueLines{}, lines, pairs);
        expect_records(JsonLines{}, documents, keys);
      },
      100);
}

TEST_F(Formats, HadoopLinesNeverCutALineOrItsEnding) {
  test::check([&] {
    const std::string text = *rc::gen::scale(0.5, test::text_of("a\r\n"));
    const auto lines_of = [](const Texts& blocks) {
      Texts lines;
      for (const auto& block : blocks)
        mrapp::for_each_line(block, [&](auto line) { lines.emplace_back(line); });
      return lines;
    };
    Texts expected(1);
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (text[at] == 'a') expected.back() += 'a';
      if (text[at] != 'a' && text.substr(at, 2) != "\r\n") expected.emplace_back();
    }
    if (expected.back().empty()) expected.pop_back();
    const InputFile file = write(text);
    for (std::uint64_t split = 1; split <= text.size(); ++split) {
      RC_ASSERT(lines_of(read(mrapp::HadoopLines{""}, file, split)) == expected);
    }
  });
}

TEST_F(Formats, EachMemberOfAnArchiveHasItsOwnOffsetEvenIfEmpty) {
  const Texts contents{"", "", std::string(5000, 'x'), "last"};
  for (std::size_t i = 0; i < contents.size(); ++i)
    test::write_file(directory_ / std::to_string(i), contents[i]);
  const std::string path = directory_ / "in.tar";
  ASSERT_EQ(
      std::system(fmt::format("tar cf '{}' -C '{}' 0 1 2 3", path, directory_.path()).c_str()), 0);
  const InputFile archive = list_inputs({path}, "").files.at(0);
  CursorReader reader(std::make_unique<WholeFiles>(), Budget{});
  reader.open(archive, 0, archive.size);
  Texts found;
  std::vector<std::uint64_t> offsets;
  while (const auto chunk = reader.next(Unit::record)) {
    EXPECT_EQ(reader.member()->path, fmt::format("{}/{}", path, found.size()));
    found.emplace_back(*static_cast<const std::string_view*>(chunk->object));
    offsets.push_back(chunk->offset);
  }
  EXPECT_EQ(found, contents);
  EXPECT_EQ(offsets, (std::vector<std::uint64_t>{0, 1, 2, 5002}));
  // As a checkpoint of release 0.1.0 may ask.
  EXPECT_THROW(reader.open(archive, 0, 1000), Fatal);
}

TEST_F(Formats, ARecordFileGivesEachRecordOnceThoughItHoldsAnother) {
  const std::string inner = record_file({{0, "inner"}});
  const std::vector<std::pair<int, std::string>> records{{-1, inner},
                                                         {2, std::string(33'000, '\xf5')},
                                                         {3, inner + inner},
                                                         {4, std::string(40'000, 'x')},
                                                         {5, ""}};
  Texts expected;
  for (const auto& record : records) expected.push_back(show(record));
  const InputFile file = write(record_file(records));
  for (std::uint64_t split = 7; split < file.size; split += split / 8 + 1) {
    EXPECT_TRUE(read(RecordFile<int, std::string>{}, file, split) == expected) << split;
  }
  const InputFile small = write(inner);
  for (std::uint64_t split = 1; split <= small.size; ++split) {
    EXPECT_EQ(read(RecordFileAsText{}, small, split), Texts{"0\tinner"});
  }
  EXPECT_THROW(read(RecordFile<unsigned, std::string>{}, small, 1000), Fatal);
}

TEST_F(Formats, ARecordFileThatIsDamagedOrCutShortFails) {
  const std::string whole = record_file({{1, "one"}, {2, "two"}});
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 1;
    for (const std::uint64_t split : {7, 1000}) {
      EXPECT_THROW(read(RecordFileAsText{}, write(damaged), split), Fatal) << at;
      EXPECT_THROW(read(RecordFileAsText{}, write(whole.substr(0, at + (at == 0 ? 1 : 0))), split),
                   Fatal)
          << at;
    }
  }
}

TEST(Gunzip, EndsAtItsTrailerWhereverTheInputIsCut) {
  const std::string text = "one two one two one two three\n";
  std::string packed(1000, '\0');
  std::string_view plain = text;
  std::span<char> room = packed;
  const auto compressor = make_compressor(Compression::gzip);
  while (!compressor->step(plain, room)) {
  }
  packed.resize(load<std::uint16_t>(&packed[16]) + 1);  // BGZF gives the first member's size
  const std::string joined = packed + "what follows";
  for (std::size_t cut = 1; cut < packed.size(); ++cut) {
    for (const std::size_t step : {1, 100}) {
      const auto gunzip = make_gunzip(nullptr);
      std::string found;
      std::string_view in = std::string_view(joined).substr(0, cut);
      for (bool has_ended = false; !has_ended;) {
        if (in.empty()) in = std::string_view(joined).substr(cut);
        std::string piece(step, '\0');
        std::span<char> out = piece;
        has_ended = gunzip->step(in, out);
        found.append(piece.data(), out.data());
      }
      EXPECT_EQ(found, text);
      EXPECT_EQ(in, "what follows");
    }
  }
}

TEST(Json, ReadsWhatPythonWrites) {
  using namespace std::string_view_literals;
  const std::vector<std::tuple<std::string, std::string_view, bool>> cases{
      {"NaN", "NaN", false},
      {"-Infinity", "-Infinity", false},
      {"18446744073709551615", "18446744073709551615", false},
      {"-340282366920938463463374607431768211455", "-340282366920938463463374607431768211455",
       false},
      {R"("NaN")", "NaN", true},
      {R"("a\ud83d")", "a\xed\xa0\xbd", true},
      {R"("\uDE00\ud83d\ud83d\ude00")", "\xed\xb8\x80\xed\xa0\xbd\xf0\x9f\x98\x80", true},
      {R"("\u0000=1\\ud83d\"")", "\0=1\\ud83d\""sv, true},
      {R"([ Infinity, {"\udc00": "\u0000u\\u0000="}, 1.5 ])",
       R"([Infinity,{"\udc00":"\u0000u\\u0000="},1.5])", false}};
  Json document;
  for (const auto& [value, text, is_string] : cases) {
    // A value is the same whether or not the rest of its document is strict.
    for (const char* other : {"0", "NaN"}) {
      const std::string line = fmt::format(R"({{"k": {}, "other": {}}})", value, other);
      document.parse(line);
      EXPECT_EQ(document.at("k").text, text);
      EXPECT_EQ(document.at("/k").is_string, is_string) << value;
      EXPECT_EQ(document.text(), line);
    }
  }
  for (const char* line : {"{NaN : 1}", "[nan]", "[-NaN]", "[NaN NaN]", "[NaN", R"(["\ud83"])",
                           R"(["\ud83d)", "[0123456789012345678901]", R"([NaN"a"])"}) {
    EXPECT_THROW(document.parse(line), std::invalid_argument) << line;
  }
}

TEST_F(Formats, AFileThatIsOneJsonArrayHasNoMembersToFind) {
  const auto find_all = [&](const char* text) {
    read_all(JsonLines{}, {write(text).path},
             [](const Json& each) { EXPECT_FALSE(each.find("k")); });
  };
  EXPECT_THROW(find_all("[{\"k\": 1}, {\"k\": 2}]\n"), std::invalid_argument);
  find_all("[{\"k\": 1}]\n[{\"k\": 2}]\n");
}

TEST(Tagged, RefusesABoolThatIsNeitherTrueNorFalse) {
  bool item = false;
  EXPECT_THROW(TaggedDecoder("?\3") >> item, std::invalid_argument);
}

TEST(Tagged, CarriesAnyKeyOrValue) {
  using Item =
      std::tuple<std::map<std::string, std::vector<double>>, std::pair<bool, char>, std::int16_t>;
  test::check([](const Item& item, bool present) {
    using Choice = std::variant<int, std::optional<Item>>;
    const Choice choice = present ? std::optional(item) : std::nullopt;
    std::string bytes;
    TaggedEncoder(bytes) << choice;
    Choice read;
    TaggedDecoder(bytes) >> read;
    RC_ASSERT(read == choice);
  });
}

}  // namespace
}  // namespace mr::detail
