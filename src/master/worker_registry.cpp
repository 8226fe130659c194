#include "master/worker_registry.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/budget.hpp"
#include "base/host/limits.hpp"

namespace mr::detail {

std::size_t WorkerRegistry::count(State state) const {
  return static_cast<std::size_t>(std::ranges::count(members_, state, &Member::state));
}

NodeId WorkerRegistry::node_id(const std::string& name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? none : found->second;
}

std::string WorkerRegistry::name(WorkerId worker) const {
  return worker_name(worker, members_[worker].hello.node);
}

std::vector<Link::Delivery> WorkerRegistry::poll(double now) {
  auto deliveries = link_->poll();
  for (const auto& delivery : deliveries) members_[delivery.peer].last_heard = now;
  return deliveries;
}

void WorkerRegistry::greet(WorkerId worker, message::Hello hello) {
  Member& member = members_[worker];
  member.state = State::present;
  member.node = nodes_.try_emplace(hello.node, nodes_.size()).first->second;
  member.tally.node = hello.node;
  member.hello = std::move(hello);
}

std::vector<WorkerId> WorkerRegistry::check(double now) {
  std::vector<WorkerId> silent;
  if (now - last_check_ < heartbeat_interval(timeout_)) return silent;
  last_check_ = now;
  const Link::Bytes ping = pack(ToWorker(message::Ping{}));
  for (WorkerId worker = 0; worker < size(); ++worker) {
    const Member& member = members_[worker];
    if (!link_->sending_to(worker)) link_->send(worker, ping);
    if (member.state == State::lost || member.state == State::gone) continue;
    if (now - member.last_heard > timeout_) silent.push_back(worker);
  }
  return silent;
}

void WorkerRegistry::send(const std::vector<WorkerId>& workers, const ToWorker& message) {
  const Link::Bytes bytes = pack(message);
  for (const WorkerId worker : workers) link_->send(worker, bytes);
}

void WorkerRegistry::send_to_all(const ToWorker& message) {
  const Link::Bytes bytes = pack(message);
  for (WorkerId worker = 0; worker < size(); ++worker) link_->send(worker, bytes);
}

bool WorkerRegistry::sending() const {
  for (WorkerId worker = 0; worker < size(); ++worker) {
    if (members_[worker].state != State::lost && link_->sending_to(worker)) return true;
  }
  return false;
}

std::uint64_t WorkerRegistry::default_memory() const {
  std::map<std::string, std::set<std::int64_t>> processes{{node_name(), {getpid()}}};
  for (const Member& member : members_)
    processes[member.hello.node].insert(member.hello.process.pid);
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

bool WorkerRegistry::wake_lost() const {
  bool any = false;
  for (const Member& member : members_) {
    const ProcessId& process = member.hello.process;
    if (member.state != State::lost || process.pid == getpid() || !process.is_here()) continue;
    any |= kill(static_cast<pid_t>(process.pid), SIGCONT) == 0;
  }
  return any;
}

}  // namespace mr::detail
