// Fields as bytes whose memcmp order is the order wanted.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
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

// Takes one of those from the start of `key`. The result may be in `storage`.
inline std::string_view take_text(std::string_view& key, std::string& storage) {
  storage.clear();
  for (std::size_t nul = key.find('\0');; nul = key.find('\0')) {
    const std::string_view piece = key.substr(0, nul);
    const bool is_last = key[nul + 1] == '\0';
    key.remove_prefix(nul + 2);
    if (is_last) return storage.empty() ? piece : storage.append(piece);
    storage.append(piece) += '\0';
  }
}

// As GNU sort -g: what is no number comes first, then NaN, and then the numbers as long doubles.
inline void append_general_number(std::string& key, std::string_view text) {
  const std::string whole(text);
  char* end = nullptr;
  const long double number = std::strtold(whole.c_str(), &end);
  if (end == whole.c_str() || std::isnan(number))
    return key.push_back(end == whole.c_str() ? '0' : '1');
  key += number == 0 ? '3' : number < 0 ? '2' : '4';
  const std::size_t magnitude = key.size();
  int power = 0x7fff;
  const auto digits =
      std::isinf(number)
          ? 0
          : static_cast<std::uint64_t>(std::ldexp(std::frexp(std::abs(number), &power), 64));
  const __uint128_t bits = __uint128_t{static_cast<std::uint16_t>(power + 0x8000)} << 64U | digits;
  for (int shift = 72; shift >= 0; shift -= 8) key += static_cast<char>(bits >> shift);
  if (number < 0) invert_from(key, magnitude);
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
