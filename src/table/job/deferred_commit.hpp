#pragma once

#include <fmt/format.h>
#include <string>
#include <vector>

namespace mr::detail::tables {

// The side file in which a task's writes wait. Name order is task order.
inline std::string deferred_name(std::uint32_t task) { return fmt::format("_writes-{:010}", task); }
inline bool is_deferred_name(std::string_view name) { return name.starts_with("_writes-"); }

// Carries out the writes in these files, in order. If it is cut short and called again, each still
// counts once: `job` is the id of the job's record, and `stage` its number in a pipeline.
void commit_deferred(const std::vector<std::string>& paths, std::uint64_t job, std::size_t stage);

}  // namespace mr::detail::tables
