// Behind the NUL comes = and a number, u and a surrogate's four digits, or 0 for a NUL itself.
#include "format/read/python_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace mr::detail {
namespace {

constexpr std::string_view escaped_nul = "\\u0000";
constexpr std::size_t longest_safe_integer = 18;  // in digits

// The UTF-16 unit of four hexadecimal digits, or -1.
int utf16_unit(std::string_view digits) {
  unsigned unit = 0;
  if (digits.size() < 4) return -1;
  const char* const end = digits.data() + 4;
  return std::from_chars(digits.data(), end, unit, 16).ptr == end ? static_cast<int>(unit) : -1;
}

int escaped_unit(std::string_view text) {
  return text.starts_with("\\u") ? utf16_unit(text.substr(2)) : -1;
}

bool is_high_surrogate(int unit) { return unit >= 0xd800 && unit < 0xdc00; }
bool is_low_surrogate(int unit) { return unit >= 0xdc00 && unit < 0xe000; }

bool is_python_number(std::string_view word) {
  const std::string_view digits = word.substr(word.starts_with('-') ? 1 : 0);
  return word == "NaN" || digits == "Infinity" ||
         (digits.size() > longest_safe_integer && digits[0] != '0' &&
          digits.find_first_not_of("0123456789") == std::string_view::npos);
}

void move_bytes(std::string_view& from, std::size_t size, std::string& to) {
  size = std::min(size, from.size());
  to += from.substr(0, size);
  from.remove_prefix(size);
}

// From the opening quote to the closing one.
void wrap_string(std::string_view& rest, std::string& strict) {
  move_bytes(rest, 1, strict);
  while (!rest.empty() && rest[0] != '"') {
    const int unit = escaped_unit(rest);
    if (is_high_surrogate(unit) && is_low_surrogate(escaped_unit(rest.substr(6)))) {
      move_bytes(rest, 12, strict);
    } else if (unit == 0 || is_high_surrogate(unit) || is_low_surrogate(unit)) {
      strict.append(escaped_nul).append(unit == 0 ? "0" : fmt::format("u{:x}", unit));
      rest.remove_prefix(6);
    } else {
      const auto special = std::ranges::find_if(rest, [](char c) { return c == '"' || c == '\\'; });
      move_bytes(rest, rest[0] == '\\' ? 2 : special - rest.begin(), strict);
    }
  }
  move_bytes(rest, 1, strict);
}

}  // namespace

void wrap_python_values(std::string_view document, std::string& strict) {
  strict.clear();
  while (!document.empty()) {
    if (document[0] == '"') {
      wrap_string(document, strict);
      continue;
    }
    const std::string_view word = document.substr(0, document.find_first_of("\"{}[],: \t\r\n"));
    const auto is_name = [&] {
      const std::size_t next = document.find_first_not_of(" \t\r\n", word.size());
      return next != std::string_view::npos && document[next] == ':';
    };
    if (is_python_number(word) && !is_name()) {
      strict.append("\"").append(escaped_nul).append("=").append(word).append("\"");
      document.remove_prefix(word.size());
    } else {
      move_bytes(document, std::max<std::size_t>(word.size(), 1), strict);
    }
  }
}

Json::Field unwrap_string(std::string_view decoded, std::string& storage) {
  if (decoded.starts_with(std::string_view("\0=", 2))) return {decoded.substr(2)};
  storage.clear();
  for (std::size_t nul = 0; (nul = decoded.find('\0')) != std::string_view::npos;) {
    move_bytes(decoded, nul, storage);
    if (decoded[1] == '0') {
      storage += '\0';
      decoded.remove_prefix(2);
      continue;
    }
    // The three bytes that Python's "surrogatepass" gives, so that different ones stay different.
    const int unit = utf16_unit(decoded.substr(2));
    for (const int byte : {0xed, 0x80 | (unit >> 6 & 0x3f), 0x80 | (unit & 0x3f)})
      storage += static_cast<char>(byte);
    decoded.remove_prefix(6);
  }
  return {storage.append(decoded), true};
}

std::string unwrap_json(std::string_view compact) {
  std::string json;
  while (!compact.empty()) {
    if (!compact.starts_with(escaped_nul)) {
      move_bytes(compact, compact[0] == '\\' ? 2 : compact.find('\\'), json);
      continue;
    }
    const char kind = compact[escaped_nul.size()];
    compact.remove_prefix(escaped_nul.size() + 1);
    if (kind != '=') {
      json += kind == '0' ? escaped_nul : "\\u";
      continue;
    }
    json.pop_back();  // a number loses both its quotes
    move_bytes(compact, compact.find('"'), json);
    compact.remove_prefix(1);
  }
  return json;
}

}  // namespace mr::detail
