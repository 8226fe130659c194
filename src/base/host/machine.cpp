#include "base/host/machine.hpp"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <random>
#include <sstream>

#include "base/buffer.hpp"
#include "base/host/process_tree.hpp"

namespace mr::detail {
namespace {

constexpr auto unlimited = std::numeric_limits<std::uint64_t>::max();

std::atomic<bool> has_foreign_node_name{false};

// The process that Slurm started on this node, if ours has the variables of some other one.
std::optional<ProcessInfo> overridden_slurm_task() {
  const auto claimed = environment("SLURM_TASK_PID");
  if (!claimed || claimed == std::to_string(getpid())) return std::nullopt;
  const auto above = ancestors();
  const auto task = std::ranges::find_if(above, &ProcessInfo::is_slurm_task);
  if (task == above.end() || claimed == std::to_string(task->pid)) return std::nullopt;
  return *task;
}

std::uint64_t free_memory() {
  std::ifstream table("/proc/meminfo");
  std::uint64_t kibibytes = 0;
  for (std::string word; table >> word;) {
    if (word == "MemAvailable:" && table >> kibibytes) return kibibytes * KiB;
  }
  return static_cast<std::uint64_t>(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

// A limit may be set on any ancestor of the process's group.
std::uint64_t tightest_limit(const std::string& root, std::filesystem::path group,
                             const char* limit_file) {
  std::uint64_t tightest = unlimited;
  for (;; group = group.parent_path()) {
    std::uint64_t limit = 0;
    if (std::ifstream(root + (group / limit_file).string()) >> limit) {
      tightest = std::min(tightest, limit);
    }
    if (group == group.parent_path()) return tightest;
  }
}

std::uint64_t cgroup_memory() {
  std::ifstream groups("/proc/self/cgroup");
  std::uint64_t limit = unlimited;
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty()) {
      limit = std::min(limit, tightest_limit("/sys/fs/cgroup", group, "memory.max"));
    } else if (controllers == "memory") {
      limit =
          std::min(limit, tightest_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return limit;
}

std::uint64_t slurm_memory() {
  const auto number = [](const char* name) -> std::uint64_t {
    return std::strtoull(node_variable(name).value_or("").c_str(), nullptr, 10);
  };
  std::uint64_t mebibytes = number("SLURM_MEM_PER_NODE");
  if (mebibytes == 0) mebibytes = number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE");
  return mebibytes == 0 ? unlimited : mebibytes * MiB;
}

std::string this_machine() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code ignored;
  return boot + std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string();
}

struct ProcessState {
  char state = 0;
  std::int64_t parent = 0;
  std::uint64_t start_time = 0;
};

// Fields 3, 4 and 22 of /proc/PID/stat, as proc(5) numbers them.
std::optional<ProcessState> state_of(std::int64_t pid) {
  std::string line;
  if (!std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line)) return {};
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  ProcessState process;
  fields >> process.state >> process.parent;
  std::string skipped;
  for (int field = 5; field < 22; ++field) fields >> skipped;
  fields >> process.start_time;
  return process;
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::string> node_variable(const char* name) {
  static const auto task = overridden_slurm_task();
  const auto own = task ? task->variable(name) : std::nullopt;
  return own ? own : environment(name);
}

std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string node_name() {
  return has_foreign_node_name ? host_name()
                               : node_variable("SLURMD_NODENAME").value_or(host_name());
}

std::string node_and_host() { return node_name() + '\n' + host_name(); }

void check_node_name(const std::string& others_node_and_host) {
  if (others_node_and_host.starts_with(node_name() + '\n') &&
      others_node_and_host != node_and_host())
    has_foreign_node_name = true;
}

// Such as "top.leaf.n1", with the pattern "switch.switch.node".
std::vector<std::string> node_switches() {
  if (has_foreign_node_name) return {};
  std::istringstream address(node_variable("SLURM_TOPOLOGY_ADDR").value_or(""));
  std::istringstream pattern(node_variable("SLURM_TOPOLOGY_ADDR_PATTERN").value_or(""));
  std::vector<std::string> switches;
  for (std::string name, kind;
       std::getline(address, name, '.') && std::getline(pattern, kind, '.') && kind != "node";) {
    switches.push_back(name);
  }
  return switches;
}

std::string node_identity() {
  std::error_code ignored;
  return node_and_host() + this_machine() +
         std::filesystem::read_symlink("/proc/self/ns/mnt", ignored).string();
}

std::uint64_t node_memory() { return std::min({free_memory(), cgroup_memory(), slurm_memory()}); }

bool is_in_memory(const std::string& directory) {
  struct statfs mount {};
  return statfs(directory.c_str(), &mount) == 0 &&
         (mount.f_type == TMPFS_MAGIC || mount.f_type == RAMFS_MAGIC);
}

std::uint64_t random_number() {
  std::random_device device;
  return std::uint64_t{device()} << 32U | device();
}

std::int64_t parent_process(std::int64_t pid) {
  return state_of(pid).value_or(ProcessState{}).parent;
}

ProcessId ProcessId::self() {
  return {this_machine(), getpid(), state_of(getpid()).value_or(ProcessState{}).start_time};
}

bool ProcessId::is_here() const {
  if (machine != this_machine()) return false;
  const auto process = state_of(pid);
  return process && process->start_time == start_time && process->state != 'Z';
}

bool ProcessId::is_gone() const {
  if (machine != this_machine() || is_here()) return false;
  // /proc may hide another user's process, which kill() still sees.
  return state_of(pid) || (kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH);
}

}  // namespace mr::detail
