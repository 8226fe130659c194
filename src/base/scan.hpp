// Byte scans, in the widest vector instructions that this CPU has.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace mr::detail {

struct SoughtByte {
  const char* text;
  char byte;
};

// A bit for each byte.
struct CsvMasks {
  std::uint64_t separators;
  std::uint64_t others;  // quotes, CR and LF
};

// For each of the first three bytes of some strings, and each value of its two halves: a bit for
// each of eight sets of those strings, which is set if one in it has that value there.
struct StartTables {
  static constexpr std::size_t places = 3;
  std::array<std::array<std::uint8_t, 16>, places> low{};
  std::array<std::array<std::uint8_t, 16>, places> high{};

  unsigned sets_at(std::size_t place, char byte) const {
    return low[place][byte & 15] & high[place][byte >> 4 & 15];
  }
  unsigned sets_at(const char* text) const {
    return sets_at(0, text[0]) & sets_at(1, text[1]) & sets_at(2, text[2]);
  }
};

struct Scanner {
  const char* name;
  std::uint64_t (*whitespace_mask)(const char* text, std::size_t size);
  // Writes base + i + 1 for each text[i] == byte, and returns how many. `text` must have
  // read_slack, and `ends` room for text.size() + 64.
  std::size_t (*find_ends)(std::string_view text, char byte, std::uint32_t base,
                           std::uint32_t* ends);
  // `text` must have read_slack.
  std::size_t (*count)(std::string_view text, char byte);
  // The first i from `from` at which both have (text[i] | ignored) == byte; or else `end`.
  std::size_t (*find_both)(SoughtByte first, SoughtByte second, char ignored, std::size_t from,
                           std::size_t end);
  // Of the first 64 bytes, at most.
  CsvMasks (*csv_masks)(const char* text, std::size_t size, char separator);
  // The first i from `from` at which sets_at(text + i) is not 0; or else `end`.
  std::size_t (*find_start)(const StartTables& tables, const char* text, std::size_t from,
                            std::size_t end);
};

// Those this CPU can run, the fastest first.
std::vector<Scanner> available_scanners();
const Scanner& scanner();

}  // namespace mr::detail
