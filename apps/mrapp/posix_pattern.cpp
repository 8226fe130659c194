#include "posix_pattern.hpp"

#include <algorithm>
#include <bitset>
#include <charconv>
#include <locale>
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>

namespace mrapp {
namespace {

constexpr int deepest_nesting = 100;
constexpr unsigned largest_repeat = 1000;  // RE2's limit
constexpr std::size_t most_literals = 32;

using Bytes = std::bitset<256>;

[[noreturn]] void refuse(const std::string& why) {
  throw std::invalid_argument("bad pattern: " + why);
}

Bytes named_class(std::string_view name) {
  using Kind = std::ctype_base;
  static const std::map<std::string_view, Kind::mask> kinds{
      {"alnum", Kind::alnum}, {"alpha", Kind::alpha}, {"blank", Kind::blank},
      {"cntrl", Kind::cntrl}, {"digit", Kind::digit}, {"graph", Kind::graph},
      {"lower", Kind::lower}, {"print", Kind::print}, {"punct", Kind::punct},
      {"space", Kind::space}, {"upper", Kind::upper}, {"xdigit", Kind::xdigit}};
  if (!kinds.contains(name)) refuse("there is no class [:" + std::string(name) + ":]");
  const auto& ascii = std::use_facet<std::ctype<char>>(std::locale::classic());
  Bytes bytes;
  for (std::size_t byte = 0; byte < 128; ++byte) {
    bytes[byte] = ascii.is(kinds.at(name), static_cast<char>(byte));
  }
  return bytes;
}

const Bytes& word_bytes() {
  static const Bytes bytes = named_class("alnum").set('_');
  return bytes;
}

std::string escaped(std::size_t byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  return {'\\', 'x', digits[byte / 16], digits[byte % 16]};
}

// A piece of the pattern, and what is certain of all that it matches.
struct Node {
  std::string regex;
  std::optional<std::string> exact;  // the one string that it matches
  std::vector<std::string> literals;
  bool literals_suffice = false;
  bool starts_in_word = false;
  bool ends_in_word = false;
};

std::size_t shortest(const std::vector<std::string>& literals) {
  return literals.empty() ? 0 : std::ranges::min(literals, {}, &std::string::size).size();
}

Node either(const std::vector<Node>& choices) {
  if (choices.size() == 1) return choices[0];
  Node all{"(?:", {}, {}, true, true, true};
  bool each_has_literals = true;
  for (const Node& choice : choices) {
    all.regex += choice.regex + '|';
    all.literals.insert(all.literals.end(), choice.literals.begin(), choice.literals.end());
    each_has_literals &= !choice.literals.empty();
    all.literals_suffice &= choice.literals_suffice;
    all.starts_in_word &= choice.starts_in_word;
    all.ends_in_word &= choice.ends_in_word;
  }
  all.regex.back() = ')';
  if (!each_has_literals || all.literals.size() > most_literals) all.literals.clear();
  all.literals_suffice &= !all.literals.empty();
  return all;
}

Node joined(const std::vector<Node>& pieces) {
  Node all{"", ""};
  std::string run;
  const auto offer = [&](const std::vector<std::string>& literals) {
    if (shortest(literals) > shortest(all.literals)) all.literals = literals;
  };
  for (const Node& piece : pieces) {
    all.regex += piece.regex;
    if (piece.exact) {
      run += *piece.exact;
      continue;
    }
    all.exact.reset();
    offer({std::exchange(run, {})});
    offer(piece.literals);
  }
  offer({run});
  if (all.exact) all.exact = run;
  all.literals_suffice =
      (all.exact && !run.empty()) || (pieces.size() == 1 && pieces[0].literals_suffice);
  all.starts_in_word = !pieces.empty() && pieces.front().starts_in_word;
  all.ends_in_word = !pieces.empty() && pieces.back().ends_in_word;
  return all;
}

class Parser {
 public:
  Parser(std::string_view pattern, const PatternOptions& options)
      : rest_(pattern), options_(options) {}

  Node parse() {
    if (!options_.fixed) return alternatives(0);
    std::vector<Node> pieces;
    while (!rest_.empty()) pieces.push_back(literal(next()));
    return joined(pieces);
  }

  Node one_of(Bytes bytes, bool negated = false) const {
    for (std::size_t lower = 'a'; options_.any_case && lower <= 'z'; ++lower) {
      const std::size_t upper = lower - ('a' - 'A');
      bytes[lower] = bytes[upper] = bytes[lower] || bytes[upper];
    }
    if (negated) bytes.flip();
    if (options_.lines) bytes.reset('\n');
    std::string regex = bytes.none() ? "[^\\x00-\\xff" : "[";
    for (std::size_t first = 0; first < 256; ++first) {
      if (!bytes[first]) continue;
      regex += escaped(first) + '-';
      while (first < 255 && bytes[first + 1]) ++first;
      regex += escaped(first);
    }
    const bool in_word = (bytes & ~word_bytes()).none();
    return {regex + ']', {}, {}, false, in_word, in_word};
  }
  std::string line_start() const { return options_.lines ? "(?m:^)" : "\\A"; }
  std::string line_end() const { return options_.lines ? "(?m:$)" : "\\z"; }

 private:
  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  unsigned char next() {
    const auto byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

  Node literal(unsigned char byte) const {
    Node node = one_of(Bytes().set(byte));
    node.exact = std::string(1, static_cast<char>(byte));
    node.literals = {*node.exact};
    return node;
  }

  Node alternatives(int depth) {
    if (depth > deepest_nesting) refuse("groups nest more than 100 deep");
    std::vector<Node> choices{sequence(depth)};
    while (take("|")) choices.push_back(sequence(depth));
    return either(choices);
  }

  // RE2 has only \b, which is \< where a word must follow, and \> where one has just ended.
  Node sequence(int depth) {
    std::vector<Node> pieces;
    bool word_must_start = false;
    while (!rest_.empty() && rest_[0] != '|' && (rest_[0] != ')' || depth == 0)) {
      const bool starts_word = take("\\<");
      const bool ends_word = !starts_word && take("\\>");
      if (ends_word && (pieces.empty() || !pieces.back().ends_in_word)) {
        refuse("\\> is supported only after a letter, digit or _; try \\b or -w");
      }
      pieces.push_back(starts_word || ends_word ? Node{"\\b"} : repeated(atom(depth)));
      if (word_must_start && !pieces.back().starts_in_word) break;
      word_must_start = starts_word;
    }
    if (word_must_start) refuse("\\< is supported only before a letter, digit or _; try \\b or -w");
    return joined(pieces);
  }

  struct Repeat {
    unsigned least = 0;
    std::optional<unsigned> most;
  };

  // A brace that does not start an interval is an ordinary character.
  std::optional<Repeat> repeat() {
    if (take("*")) return Repeat{0, {}};
    if (take("+")) return Repeat{1, {}};
    if (take("?")) return Repeat{0, 1};
    const std::string_view before = rest_;
    const auto number = [&]() -> std::optional<unsigned> {
      unsigned value = UINT32_MAX;
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr;
      if (end == rest_.data()) return std::nullopt;
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      return value;
    };
    if (take("{")) {
      const auto least = number();
      const bool range = take(",");
      const Repeat counts{least.value_or(0), range ? number() : least};
      if ((least || range) && take("}")) {
        if (counts.most.value_or(counts.least) < counts.least) refuse("an interval runs backwards");
        if (counts.most.value_or(counts.least) > largest_repeat) refuse("a count is above 1,000");
        return counts;
      }
    }
    rest_ = before;
    return std::nullopt;
  }

  Node repeated(Node node) {
    for (int nesting = 0; const auto counts = repeat(); ++nesting) {
      if (nesting > deepest_nesting) refuse("repeats nest more than 100 deep");
      const std::string regex = "(?:" + node.regex + "){" + std::to_string(counts->least) + ',' +
                                (counts->most ? std::to_string(*counts->most) : "") + '}';
      node = counts->least == 0
                 ? Node{regex}
                 : Node{regex, {}, node.literals, false, node.starts_in_word, node.ends_in_word};
    }
    return node;
  }

  Node atom(int depth) {
    if (repeat()) refuse("a repeat has nothing before it");
    if (take("(")) {
      Node group = alternatives(depth + 1);
      if (!take(")")) refuse("a ( is not closed");
      return group;
    }
    if (take(".")) return one_of(Bytes().set());
    if (take("^") || take("\\`")) return {line_start()};
    if (take("$") || take("\\'")) return {line_end()};
    if (take("[")) return bracket();
    if (!take("\\")) return literal(next());
    if (rest_.empty()) refuse("it ends in a backslash");
    const unsigned char letter = next();
    if (letter == 'w' || letter == 'W') return one_of(word_bytes(), letter == 'W');
    if (letter == 's' || letter == 'S') return one_of(named_class("space"), letter == 'S');
    if (letter == 'b' || letter == 'B') return {letter == 'b' ? "\\b" : "\\B"};
    if (letter >= '1' && letter <= '9') refuse("back-references can take exponential time");
    if (named_class("alnum")[letter]) {
      refuse(std::string("\\") + static_cast<char>(letter) +
             " has no meaning in an extended regular expression; for a digit write [0-9]");
    }
    return literal(letter);
  }

  std::string_view until(std::string_view closer) {
    const std::size_t size = rest_.find(closer);
    if (size == std::string_view::npos) refuse("a [ is not closed");
    return std::exchange(rest_, rest_.substr(size + closer.size())).substr(0, size);
  }

  unsigned char bracket_byte() {
    if (rest_.empty()) refuse("a [ is not closed");
    const std::string_view closer = take("[.") ? ".]" : take("[=") ? "=]" : "";
    if (closer.empty()) return next();
    const std::string_view name = until(closer);
    if (name.size() != 1) refuse("a collating element must be one byte");
    return static_cast<unsigned char>(name[0]);
  }

  Node bracket() {
    const bool negated = take("^");
    Bytes bytes;
    do {
      if (take("[:")) {
        bytes |= named_class(until(":]"));
        continue;
      }
      const unsigned char first = bracket_byte();
      const unsigned char last = !rest_.starts_with("-]") && take("-") ? bracket_byte() : first;
      if (last < first) refuse("a range runs backwards");
      for (std::size_t byte = first; byte <= last; ++byte) bytes.set(byte);
    } while (!take("]"));
    return one_of(bytes, negated);
  }

  std::string_view rest_;
  const PatternOptions& options_;
};

}  // namespace

TranslatedPattern translate_pattern(std::string_view patterns, const PatternOptions& options) {
  std::vector<Node> choices;
  for (std::size_t begin = 0; begin <= patterns.size();) {
    const std::size_t end = std::min(patterns.find('\n', begin), patterns.size());
    choices.push_back(Parser(patterns.substr(begin, end - begin), options).parse());
    begin = end + 1;
  }
  const Node all = either(choices);
  // RE2 before 2024 takes a prefix that alternatives share for UTF-8, and so misses one with a byte
  // above 127. It seeks no prefix behind a group.
  const bool ascii = std::ranges::none_of(patterns, [](unsigned char byte) { return byte > 127; });
  if (!options.whole_words)
    return {(ascii ? "" : "()") + all.regex, all.literals, all.literals_suffice};
  const Parser parts("", options);
  const std::string gap = parts.one_of(word_bytes(), true).regex;
  return {"(?:" + parts.line_start() + '|' + gap + ')' + all.regex + "(?:" + parts.line_end() +
              '|' + gap + ')',
          all.literals};
}

}  // namespace mrapp
