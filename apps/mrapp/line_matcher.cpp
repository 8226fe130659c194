#include "line_matcher.hpp"

#include <algorithm>
#include <stdexcept>

namespace mrapp {

namespace {

std::shared_ptr<const re2::RE2> compiled(const std::string& regex, bool longest) {
  re2::RE2::Options settings;
  settings.set_encoding(re2::RE2::Options::EncodingLatin1);
  settings.set_log_errors(false);
  settings.set_max_mem(32 << 20);
  settings.set_longest_match(longest);
  auto result = std::make_shared<const re2::RE2>(regex, settings);
  if (!result->ok()) {
    throw std::invalid_argument("bad pattern: it is too large, or its repeats multiply past 1,000");
  }
  return result;
}

bool is_in_word(std::string_view line, std::size_t at) {
  return at < line.size() &&
         (std::isalnum(static_cast<unsigned char>(line[at])) != 0 || line[at] == '_');
}

}  // namespace

LineMatcher::LineMatcher(const std::optional<std::string>& patterns, const PatternOptions& options)
    : whole_words_(options.whole_words) {
  const TranslatedPattern pattern =
      patterns ? translate_pattern(*patterns, options) : TranslatedPattern{R"([^\x00-\xff])"};
  regex_ = compiled(pattern.regex, false);
  if (options.finds_parts) {
    PatternOptions anywhere = options;
    anywhere.whole_words = false;
    parts_ =
        compiled(patterns ? translate_pattern(*patterns, anywhere).regex : pattern.regex, true);
  }
  if (!pattern.literals.empty())
    literals_ = mr::Literal::any_of(pattern.literals, options.any_case);
  // A literal could otherwise be found in a line's ending.
  literals_suffice_ =
      pattern.literals_suffice && patterns.value_or("").find('\r') == std::string_view::npos;
}

bool LineMatcher::matches(std::string_view text) const {
  return regex_->Match(text, 0, text.size(), re2::RE2::UNANCHORED, nullptr, 0);
}

std::optional<std::string_view> LineMatcher::next_part(std::string_view line,
                                                       std::size_t& from) const {
  re2::StringPiece match;
  while (from < line.size() &&
         parts_->Match(line, from, line.size(), re2::RE2::UNANCHORED, &match, 1)) {
    const auto begin = static_cast<std::size_t>(match.data() - line.data());
    std::size_t end = begin + match.size();
    from = begin + 1;
    if (whole_words_ && is_in_word(line, begin - 1)) {
      while (is_in_word(line, from - 1)) ++from;
      continue;
    }
    // A shorter match may end where a word does.
    while (whole_words_ && end > begin && is_in_word(line, end)) {
      while (end > begin && is_in_word(line, end)) --end;
      end = begin +
            (parts_->Match(line, begin, end, re2::RE2::ANCHOR_START, &match, 1) ? match.size() : 0);
    }
    if (end == begin) continue;
    from = end;
    return line.substr(begin, end - begin);
  }
  return std::nullopt;
}

void LineMatcher::start(std::string_view block) {
  block_ = block;
  position_ = 0;
  has_carriage_returns_ = !literals_ && block.find('\r') != std::string_view::npos;
}

// A position in the next line that may match.
std::size_t LineMatcher::next_candidate() {
  if (literals_) return literals_->find_in(block_, position_);
  if (has_carriage_returns_) return position_;
  const std::size_t end = block_.size() - (block_.ends_with('\n') ? 1 : 0);
  re2::StringPiece match;
  if (!regex_->Match(block_, position_, end, re2::RE2::UNANCHORED, &match, 1)) {
    return std::string_view::npos;
  }
  return static_cast<std::size_t>(match.data() - block_.data());
}

std::optional<mr::Line> LineMatcher::next() {
  const bool certain = literals_ ? literals_suffice_ : !has_carriage_returns_;
  while (position_ < block_.size()) {
    const std::size_t candidate = next_candidate();
    if (candidate == std::string_view::npos) break;
    const mr::Line line = mr::line_at(block_, candidate);
    position_ = static_cast<std::size_t>(line.ending.data() - block_.data()) + line.ending.size();
    if (certain || matches(line.text)) return line;
  }
  return std::nullopt;
}

}  // namespace mrapp
