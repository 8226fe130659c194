#include "master/worker_registry.hpp"

#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/budget.hpp"
#include "base/host/limits.hpp"
#include "base/host/machine.hpp"

namespace mr::detail {

std::size_t WorkerRegistry::count(State state) const {
  return static_cast<std::size_t>(std::ranges::count(members_, state, &Member::state));
}

NodeId WorkerRegistry::node_id(const std::string& name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? none : found->second;
}

void WorkerRegistry::greet(WorkerId worker, message::Hello hello) {
  Member& member = members_[worker];
  member.state = State::present;
  member.node = nodes_.try_emplace(hello.node, nodes_.size()).first->second;
  member.tally.node = hello.node;
  member.hello = std::move(hello);
}

void WorkerRegistry::send_to_all(const ToWorker& message) {
  std::vector<WorkerId> all(size());
  std::iota(all.begin(), all.end(), 0);
  send_(all, message);
}

std::string WorkerRegistry::problem() const {
  std::string scratch_problem = "no worker answered";
  for (const Member& member : members_) {
    if (member.state != State::present) continue;
    if (!member.hello.job_problem.empty()) return member.hello.job_problem;
    if (!scratch_problem.empty()) scratch_problem = member.hello.scratch_problem;
  }
  return scratch_problem.empty() ? "" : scratch_problem + "; name another with --scratch";
}

std::uint64_t WorkerRegistry::default_memory() const {
  std::map<std::string, std::set<std::int64_t>> processes{{node_name(), {getpid()}}};
  for (const Member& member : members_) processes[member.hello.node].insert(member.hello.pid);
  std::uint64_t least = memory_within_limits();
  for (const Member& member : members_) {
    if (member.state != State::present) continue;
    least = std::min({least, member.hello.process_memory,
                      member.hello.node_memory / processes[member.hello.node].size() / 2});
  }
  return std::max(least / MiB * MiB, Budget::minimum);
}

std::vector<WorkerId> WorkerRegistry::scratch_keepers() const {
  std::set<std::pair<NodeId, std::string>> seen;
  std::vector<WorkerId> keepers;
  for (WorkerId worker = 0; worker < size(); ++worker) {
    const Member& member = members_[worker];
    if (member.state == State::present && seen.emplace(member.node, member.hello.scratch).second) {
      keepers.push_back(worker);
    }
  }
  return keepers;
}

}  // namespace mr::detail
