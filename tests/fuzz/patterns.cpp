// The input is a byte of grep's options, a line with the pattern, and the text to search.
#include <regex.h>

#include <algorithm>
#include <stdexcept>

#include "apps/mrapp/line_matcher.hpp"
#include "fuzz/harness.hpp"

namespace mr::fuzz {
namespace {

// The C library is the reference, for patterns on which it is quick and agrees with GNU grep.
void compare_with_libc(const std::string& pattern, const mrapp::LineMatcher& matcher,
                       std::string_view text) {
  const auto has = [&](std::string_view bytes) {
    return pattern.find_first_of(bytes) != text.npos;
  };
  const auto repeats = std::ranges::count_if(
      pattern, [](char byte) { return byte == '*' || byte == '+' || byte == '?'; });
  if (pattern.size() > 24 || repeats > 3 || has({"{\\\0", 3}) || (has("(") && has("^$"))) return;
  regex_t reference;
  if (regcomp(&reference, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) return;
  for (const Line line : lines(text.substr(0, text.find('\0')))) {
    const bool expected = regexec(&reference, std::string(line.text).c_str(), 0, nullptr, 0) == 0;
    require(matcher.matches(line.text) == expected, "a line matches if regexec() says so");
  }
  regfree(&reference);
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const char* pattern : {"red|fox", "^(a|b+)*c?$", "[^[:alpha:]0-9-]x{2,3}", "\\<h.n\\>\\W",
                              "[[.a.]-f[=x=]]\\b", "\\`a{,2}\\'"}) {
    for (const char flags : {'\0', '\1', '\2', '\4'})
      all.push_back(flags + std::string(pattern) + "\nRed fox\r\n\nabbc\n_xx hen.\naa");
  }
  return all;
}

void test(std::string_view input) {
  const unsigned flags = take_byte(input) % 16;
  std::string pattern(take_line(input));
  if ((flags & 8U) != 0) pattern.append("\n").append(take_line(input));
  std::optional<mrapp::LineMatcher> matcher;
  try {
    matcher.emplace(pattern, mrapp::PatternOptions{.fixed = (flags & 1U) != 0,
                                                   .any_case = (flags & 2U) != 0,
                                                   .whole_words = (flags & 4U) != 0});
  } catch (const std::invalid_argument&) {
    return;
  }
  // The engine's buffers may be read a little past their end.
  const std::string padded = std::string(input) + std::string(64, '\n');
  const std::string_view text(padded.data(), input.size());
  matcher->start(text);
  for (const Line line : lines(text)) {
    if (!matcher->matches(line.text)) continue;
    const auto found = matcher->next();
    require(found && found->text.data() == line.text.data(),
            "the search of a block finds the lines that match by themselves");
  }
  require(!matcher->next(), "the search of a block finds no other line");
  if (flags == 0) compare_with_libc(pattern, *matcher, text);
}

}  // namespace mr::fuzz
