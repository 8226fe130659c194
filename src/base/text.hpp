// Text for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mr::detail {

// Of ASCII, in any locale.
inline char lowercase(char byte) {
  return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + ('a' - 'A')) : byte;
}

// Control characters become escapes, so that users' bytes cannot steer a terminal or split a line.
std::string escape_controls(std::string_view text);
std::string quote(std::string_view text);
// Quotes the start of what may be long.
inline std::string excerpt(std::string_view text) {
  return quote(text.substr(0, 100)) + (text.size() > 100 ? "..." : "");
}

// Writes each line of `text` to standard error after "name: ", with control characters escaped.
void print_lines(std::string_view name, std::string_view text);

std::string format_bytes(std::uint64_t bytes);              // 1.5 GiB
std::string format_count(std::int64_t count);               // 12,345
std::string counted(std::int64_t count, const char* noun);  // 1 file, 2 files
std::string format_seconds(double seconds);                 // 2.5 s, 3 min 20 s

}  // namespace mr::detail
