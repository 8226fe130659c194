#pragma once

#include <functional>
#include <map>
#include <span>

#include "job/messages.hpp"
#include "status/report.hpp"

namespace mr::detail {

// The master's workers: who they are, and which take part in this job. Who is alive is for the
// Membership to say.
class WorkerRegistry {
 public:
  enum class State { starting, present, lost, gone };
  struct Member {
    State state = State::starting;
    message::Hello hello;
    NodeId node = none;
    WorkerTally tally;
  };
  using Send = std::function<void(std::span<const WorkerId>, const ToWorker&)>;

  WorkerRegistry(std::uint32_t workers, Send send) : members_(workers), send_(std::move(send)) {}

  std::uint32_t size() const { return static_cast<std::uint32_t>(members_.size()); }
  Member& operator[](WorkerId worker) { return members_[worker]; }
  const std::vector<Member>& members() const { return members_; }
  std::size_t count(State state) const;
  NodeId node_id(const std::string& name) const;
  // "rank 3 on node17"
  std::string name(WorkerId worker) const {
    return worker_name(worker, members_[worker].hello.node);
  }
  void greet(WorkerId worker, message::Hello hello);

  void send(WorkerId worker, const ToWorker& message) { send_({&worker, 1}, message); }
  void send(const std::vector<WorkerId>& workers, const ToWorker& message) {
    send_(workers, message);
  }
  void send_to_all(const ToWorker& message);

  // Why the job cannot start with the workers that are present; empty if it can.
  std::string problem() const;
  // Half of a rank's share of the memory of the tightest node, or less under a ulimit.
  std::uint64_t default_memory() const;
  // One present worker for each scratch directory of each node.
  std::vector<WorkerId> scratch_keepers() const;

 private:
  std::vector<Member> members_;
  std::map<std::string, NodeId> nodes_;
  Send send_;
};

}  // namespace mr::detail
