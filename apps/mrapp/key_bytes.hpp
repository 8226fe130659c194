// Fields as bytes whose memcmp order is the order wanted.
#pragma once

#include <string>
#include <string_view>

namespace mrapp {

inline bool is_blank(char byte) { return byte == ' ' || byte == '\t' || byte == '\n'; }
inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

template <class Test>
std::size_t skip(std::string_view text, std::size_t at, Test test) {
  while (at < text.size() && test(text[at])) ++at;
  return at;
}

inline void invert_from(std::string& bytes, std::size_t first) {
  std::for_each(bytes.begin() + static_cast<std::ptrdiff_t>(first), bytes.end(),
                [](char& byte) { byte = static_cast<char>(~byte); });
}

// No result is the start of another, so that more can follow and so that it can be inverted.
inline void append_text(std::string& key, std::string_view text) {
  for (std::size_t nul = 0; (nul = text.find('\0')) != std::string_view::npos;) {
    key.append(text.substr(0, nul)).append("\0\1", 2);
    text.remove_prefix(nul + 1);
  }
  key.append(text).append(2, '\0');
}

// A decimal of any length: its sign, the count of its whole digits, then the digits.
inline void append_number(std::string& key, std::string_view text) {
  std::size_t at = skip(text, 0, is_blank);
  const bool negative = at < text.size() && text[at] == '-';
  at = skip(text, at + (negative ? 1 : 0), [](char byte) { return byte == '0'; });
  const std::string_view whole = text.substr(at, skip(text, at, is_digit) - at);
  at += whole.size();
  std::string_view fraction;
  if (at < text.size() && text[at++] == '.')
    fraction = text.substr(at, skip(text, at, is_digit) - at);
  fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);

  const bool zero = whole.empty() && fraction.empty();
  key += zero ? '1' : negative ? '0' : '2';
  if (zero) return;
  const std::size_t magnitude = key.size();
  key.append(whole.size() / 255, '\xff') += static_cast<char>(whole.size() % 255);
  key.append(whole).append(fraction) += '\0';
  if (negative) invert_from(key, magnitude);
}

}  // namespace mrapp
