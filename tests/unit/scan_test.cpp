#include "base/scan.hpp"

#include <sstream>

#include "mr/lines.hpp"
#include "mr/words.hpp"
#include "support/property.hpp"

namespace mr::detail {
namespace {

rc::Gen<std::string> awkward_text() {
  return rc::gen::scale(4, test::text_of(std::string(" \t\n\v\f\r\0\x08\x0e\x89\xa0)aA", 14)));
}

TEST(Scanners, AllAgreeWithAPlainLoop) {
  test::check([] {
    const std::string text = *awkward_text();
    const std::string padded = text + std::string(64, '\n');
    std::uint64_t spaces = 0;
    std::vector<std::uint32_t> ends;
    for (std::size_t i = 0; i < 64; ++i) {
      const bool space = i >= text.size() || std::isspace(static_cast<unsigned char>(text[i])) != 0;
      spaces |= static_cast<std::uint64_t>(space) << i;
    }
    for (std::uint32_t i = 0; i < text.size(); ++i) {
      if (text[i] == '\n') ends.push_back(i + 8);
    }
    for (const Scanner& each : available_scanners()) {
      RC_ASSERT(each.whitespace_mask(text.data(), text.size()) == spaces);
      std::vector<std::uint32_t> found(text.size() + 64);
      found.resize(each.find_ends({padded.data(), text.size()}, '\n', 7, found.data()));
      RC_ASSERT(found == ends);
      RC_ASSERT(each.count({padded.data(), text.size()}, '\n') == ends.size());
      RC_ASSERT(each.find_both({padded.data(), 'a'}, {padded.data() + 1, ')'}, 0, 0, text.size()) ==
                std::min(text.find("a)"), text.size()));
    }
  });
}

TEST(Words, AreThoseOfAStream) {
  test::check([] {
    const std::string text = *rc::gen::oneOf(
        awkward_text(), rc::gen::scale(4, test::text_of(std::string(80, 'x') + ' ')));
    std::istringstream stream(text);
    const std::vector<std::string> expected{std::istream_iterator<std::string>(stream), {}};
    std::vector<std::string> found;
    for (const auto word : words(text)) found.emplace_back(word);
    RC_ASSERT(found == expected);
  });
}

TEST(Lines, KeepTheirEndingsApart) {
  std::vector<std::string> found;
  for (const Line line : lines("a\r\n\nb\rc\nd\r")) {
    found.push_back(std::string(line.text) + '|' + std::string(line.ending));
  }
  EXPECT_EQ(found, (std::vector<std::string>{"a|\r\n", "|\n", "b\rc|\n", "d\r|"}));
}

TEST(Lines, OfAnyLengthAreThoseOfAStream) {
  test::check([] {
    std::string text;
    for (const char byte : *rc::gen::scale(8, test::text_of("\n\n\raL")))
      text.append(byte == 'L' ? *rc::gen::inRange(0U, 1500U) : 1, byte);
    std::istringstream stream(text);
    std::string expected;
    for (const Line line : lines(text)) {
      RC_ASSERT(static_cast<bool>(std::getline(stream, expected)));
      const bool has_return = !stream.eof() && expected.ends_with('\r');
      RC_ASSERT(line.text == expected.substr(0, expected.size() - (has_return ? 1 : 0)));
      RC_ASSERT(line.ending == (stream.eof() ? "" : has_return ? "\r\n" : "\n"));
    }
    RC_ASSERT(!std::getline(stream, expected));
  });
}

TEST(Literal, FindsWhatStringFindDoes) {
  test::check(
      [](bool any_case) {
        const auto folded = [&](std::string text) {
          if (any_case) std::replace(text.begin(), text.end(), 'A', 'a');
          return text;
        };
        const std::string text = *rc::gen::scale(4, test::text_of("aA@`"));
        const std::string needle = *rc::gen::resize(5, test::text_of("aA@`"));
        const auto from = *rc::gen::inRange<std::size_t>(0, text.size() + 2);
        RC_ASSERT(Literal(needle, any_case).find_in(text, from) ==
                  folded(text).find(folded(needle), from));
      },
      1000);
}

TEST(Literal, FindsTheFirstOfSeveral) {
  test::check(
      [](bool any_case) {
        const std::string letters = "aAqbc\xe1";
        const std::string text = *rc::gen::scale(4, test::text_of(letters));
        const auto needles =
            *rc::gen::resize(20, rc::gen::container<std::vector<std::string>>(rc::gen::suchThat(
                                     rc::gen::resize(9, test::text_of(letters)),
                                     [](const std::string& needle) { return !needle.empty(); })));
        for (std::size_t from = 0; from <= text.size(); from += 37) {
          std::size_t first = std::string::npos;
          for (const std::string& needle : needles)
            first = std::min(first, Literal(needle, any_case).find_in(text, from));
          RC_ASSERT(Literal::any_of(needles, any_case).find_in(text, from) == first);
        }
      },
      1000);
}

}  // namespace
}  // namespace mr::detail
