// Facts about this process and its node.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/wire.hpp"

namespace mr::detail {

std::optional<std::string> environment(const char* name);

// A variable that Slurm sets for each node. Some launchers, such as MPICH's, replace it on every
// node with the value that it has on theirs; this is the node's own, where that can be found.
std::optional<std::string> node_variable(const char* name);

std::string host_name();

// Slurm's name for this node, or else its host name.
std::string node_name();

// This node's name and its host's, for another rank's check_node_name().
std::string node_and_host();
// A rank on another host that has our node's name shows that it was passed on from there, as over
// ssh. From then on this node goes by its host name.
void check_node_name(const std::string& others_node_and_host);

// The same for processes that see the same local files: those of one node, outside containers of
// their own.
std::string node_identity();

// The switches above this node, from the top, where Slurm knows them.
std::vector<std::string> node_switches();

// The tightest of free memory, the cgroup's limit and Slurm's allocation on this node.
std::uint64_t node_memory();

bool is_in_memory(const std::string& directory);

std::uint64_t random_number();

// 0 if it is not known.
std::int64_t parent_process(std::int64_t pid);

// Names one process, and no other before or after it on any machine.
struct ProcessId {
  std::string machine;  // this boot of this kernel, and the namespace of the pid
  std::int64_t pid = 0;
  std::uint64_t start_time = 0;

  static ProcessId self();
  // Each is false when the process is on another machine.
  bool is_gone() const;
  bool is_here() const;
  MR_FIELDS(machine, pid, start_time)
};

}  // namespace mr::detail
