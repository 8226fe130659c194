#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mr::detail::chunks {

inline constexpr std::size_t record_header_size = 32;

// A writer numbers its records upward from 1, and sends each only when the last is acknowledged.
std::string frame_record(std::uint64_t writer, std::uint64_t number, std::string_view record);

}  // namespace mr::detail::chunks
