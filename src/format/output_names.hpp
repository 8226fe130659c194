// The names inside a job's output directory.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

namespace mr::detail {

inline constexpr const char* success_name = "_SUCCESS";
inline constexpr const char* report_name = "_report.json";
inline constexpr const char* page_name = "_report.html";
inline constexpr const char* checkpoint_name = "_checkpoint";
inline constexpr const char* status_name = "status.json";  // in the checkpoint

inline bool is_part_name(std::string_view name) {
  return name.starts_with("part-") && name.size() > 5 && name[5] >= '0' && name[5] <= '9';
}

// What a job writes beside its results.
inline bool is_bookkeeping_name(std::string_view name) {
  return name == success_name || name == checkpoint_name || name.starts_with("_report.") ||
         name == "_all.h5";
}

inline bool is_reserved_name(std::string_view name) {
  return is_bookkeeping_name(name) || is_part_name(name);
}

// All parts of a job have one width, so that name order is part order.
inline std::string part_name(std::size_t index, std::size_t parts) {
  const std::size_t digits = fmt::formatted_size("{}", parts - 1);
  return fmt::format("part-{:0{}}", index, digits < 5 ? 5 : digits);
}

// What the path of each file of a pipeline's stage holds.
inline constexpr std::string_view stages_infix = "/_checkpoint/stages-";
inline bool is_stage_file(std::string_view path) {
  return path.find(stages_infix) != std::string_view::npos;
}

}  // namespace mr::detail
