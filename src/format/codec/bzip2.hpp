#pragma once

#include <array>

#include "format/codec/compression.hpp"

namespace mr::detail {

// Finds the 48 bits that start each block of bzip2, or that end a stream. They may start at any
// bit, and may also occur by chance.
class Bzip2Markers {
 public:
  static constexpr unsigned size = 48;
  static constexpr std::string_view point_state = "block";

  struct Found {
    bool ends_stream = false;
    unsigned bits_after = 0;  // in the last byte
  };

  // Whether one ends in this byte.
  std::optional<Found> take(char byte) {
    bits_ = bits_ << 8U | static_cast<unsigned char>(byte);
    if (!is_inside[bits_ >> 16U & 255U]) return std::nullopt;
    for (unsigned after = 0; after < 8; ++after) {
      const std::uint64_t marker = bits_ >> after & ((std::uint64_t{1} << size) - 1);
      if (marker == block || marker == end) return Found{marker == end, after};
    }
    return std::nullopt;
  }
  std::uint64_t last_bits() const { return bits_; }

 private:
  static constexpr std::uint64_t block = 0x314159265359;
  static constexpr std::uint64_t end = 0x177245385090;
  // What the third byte from the last can then be.
  static constexpr auto is_inside = [] {
    std::array<bool, 256> table{};
    for (unsigned after = 0; after < 8; ++after)
      table[block >> (16 - after) & 255U] = table[end >> (16 - after) & 255U] = true;
    return table;
  }();

  std::uint64_t bits_ = 0;
};

// For one stream, or for the rest of it from a point.
std::unique_ptr<Codec> make_bunzip2(const AccessPoint* point);

}  // namespace mr::detail
