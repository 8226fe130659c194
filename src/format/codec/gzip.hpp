#pragma once

#include "format/codec/compression.hpp"

namespace mr::detail {

// BGZF is the gzip of bgzip and samtools. Each member tells its size, and an empty one is the last.
inline constexpr std::string_view bgzf_magic = "\x1f\x8b\x08\x04";
inline constexpr std::size_t bgzf_header_size = 18;  // of which the last 2 are that size, less 1
inline constexpr std::size_t gzip_trailer_size = 8;  // a CRC, and the size of the data

inline bool is_bgzf(std::string_view member) {
  return member.size() >= bgzf_header_size && member.starts_with(bgzf_magic) &&
         member.substr(12).starts_with("BC\2");
}

// For one member, or for the rest of it from a point.
std::unique_ptr<Codec> make_gunzip(const AccessPoint* point);

}  // namespace mr::detail
