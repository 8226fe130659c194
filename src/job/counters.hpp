#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace mr::detail {

using Counters = std::map<std::string, std::int64_t, std::less<>>;

namespace counter {
inline constexpr const char* input_bytes = "mr.input_bytes";
inline constexpr const char* input_records = "mr.input_records";
inline constexpr const char* map_output_records = "mr.map_output_records";
inline constexpr const char* reduce_input_keys = "mr.reduce_input_keys";
inline constexpr const char* output_records = "mr.output_records";
inline constexpr const char* output_bytes = "mr.output_bytes";
inline constexpr const char* skipped_records = "mr.skipped_records";
inline constexpr const char* skipped_members = "mr.skipped_members";  // only if there are any
}  // namespace counter

}  // namespace mr::detail
