#pragma once

#include <functional>
#include <optional>
#include <string>

#include "mr/options.hpp"
#include "task/signals.hpp"

namespace mr::detail {

// Whether user code runs in a child process.
inline bool isolates_tasks(const Options& options) {
  return options.skip_bad_records > 0 || options.task_timeout > 0;
}

struct ChildEnd {
  std::optional<std::string> answer;  // if `work` returned
  std::string otherwise;              // a verb phrase, such as "crashed with SIGSEGV"
};

// Runs `work` in a forked child, so that a crash or a hang costs only the child. `watch` must be
// in shared memory. The child is ended when its probe is cancelled, or stands still for `timeout`
// seconds; 0 means no limit.
ChildEnd run_in_child(TaskWatch& watch, double timeout, const std::function<std::string()>& work);

}  // namespace mr::detail
