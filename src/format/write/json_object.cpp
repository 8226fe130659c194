#include "mr/json_object.hpp"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

#include "base/text.hpp"

namespace mr {

// The JSON library would decode every character, at a tenth of this speed.
void detail::append_json_string(std::string& json, std::string_view text) {
  constexpr std::string_view named = "\"\\\n\r\t\b\f";
  constexpr std::string_view letters = "\"\\nrtbf";
  constexpr std::size_t stride = 32;
  const auto is_special = [](char byte) {
    return static_cast<unsigned>(static_cast<unsigned char>(byte) < 0x20) |
           static_cast<unsigned>(byte == '"') | static_cast<unsigned>(byte == '\\');
  };
  json += '"';
  while (!text.empty()) {
    std::size_t plain = 0;
    // With no early exit inside a stride, so that the compiler makes vector code of it.
    for (unsigned char found = 0; found == 0 && plain + stride <= text.size();
         plain += found == 0 ? stride : 0) {
      for (std::size_t i = 0; i < stride; ++i)
        found |= static_cast<unsigned char>(is_special(text[plain + i]));
    }
    while (plain < text.size() && is_special(text[plain]) == 0) ++plain;
    json += text.substr(0, plain);
    if (plain == text.size()) break;
    const std::size_t which = named.find(text[plain]);
    json += '\\';
    which != named.npos ? json += letters[which] : json += fmt::format("u{:04x}", +text[plain]);
    text.remove_prefix(plain + 1);
  }
  json += '"';
}

void JsonObject::put_text(std::string_view text) {
  if (!is_utf8(text))
    throw std::invalid_argument("JSON holds only UTF-8, and " + detail::quote(text.substr(0, 80)) +
                                " is not");
  detail::append_json_string(text_, text);
}

void JsonObject::put_number(double number) {
  text_ += std::isfinite(number) ? fmt::format("{}", number) : "null";
}

}  // namespace mr
