// Other processes of this node, as /proc shows them. What may not be read is left empty.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mr::detail {

struct ProcessInfo {
  explicit ProcessInfo(std::int64_t process);

  // As the process was started with. Empty if it is not set, or has no value.
  std::optional<std::string> variable(const std::string& name) const;
  // Whether Slurm itself started it: a batch script, or a task of srun.
  bool is_slurm_task() const { return variable("SLURM_TASK_PID") == std::to_string(pid); }
  // The whole of /proc/PID/NAME.
  std::string read(const char* name) const;

  std::int64_t pid;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> variables;
};

// This process's parent, that one's parent, and so on.
std::vector<ProcessInfo> ancestors();

}  // namespace mr::detail
