// POSIX extended regular expressions, as GNU grep reads them in the C locale, put into RE2's
// syntax. The two differ in brackets, repeats, escapes and case.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mrapp {

struct PatternOptions {
  bool fixed = false;
  bool any_case = false;
  bool whole_words = false;
  bool finds_parts = false;  // LineMatcher::next_part() is wanted
  bool lines = true;         // LF is never matched, and ^ and $ match beside it
};

struct TranslatedPattern {
  std::string regex;                  // for RE2, over Latin-1
  std::vector<std::string> literals;  // if there are any, every match holds one of them
  bool literals_suffice = false;      // and each of them is a match
};

// Each line of `patterns` is an alternative. Throws std::invalid_argument.
TranslatedPattern translate_pattern(std::string_view patterns, const PatternOptions& options);

}  // namespace mrapp
