#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "job/messages.hpp"
#include "status/report.hpp"

namespace mr::detail {

// The master's view of its workers: who they are, and who still answers.
class WorkerRegistry {
 public:
  enum class State { starting, present, lost, gone };
  struct Member {
    State state = State::starting;
    double last_heard = 0;
    message::Hello hello;
    NodeId node = none;
    WorkerTally tally;
  };

  WorkerRegistry(std::unique_ptr<Link> link, std::uint32_t workers, double timeout)
      : link_(std::move(link)), members_(workers), timeout_(timeout) {}

  std::uint32_t size() const { return static_cast<std::uint32_t>(members_.size()); }
  Member& operator[](WorkerId worker) { return members_[worker]; }
  const std::vector<Member>& members() const { return members_; }
  std::size_t count(State state) const;
  NodeId node_id(const std::string& name) const;
  // "rank 3 on node17"
  std::string name(WorkerId worker) const;

  std::vector<Link::Delivery> poll(double now);
  void greet(WorkerId worker, message::Hello hello);
  // Pings the workers, and returns those that have been silent too long.
  std::vector<WorkerId> check(double now);

  void send(WorkerId worker, const ToWorker& message) { link_->send(worker, pack(message)); }
  void send(const std::vector<WorkerId>& workers, const ToWorker& message);
  void send_to_all(const ToWorker& message);
  // Whether a worker that is not lost has yet to be handed a message.
  bool sending() const;

  // Half of a rank's share of the memory of the tightest node, or less under a ulimit.
  std::uint64_t default_memory() const;
  // One present worker for each scratch directory of each node.
  std::vector<WorkerId> scratch_keepers() const;
  // Sends SIGCONT to each lost worker that is a live process on this machine; false if none is.
  bool wake_lost() const;

 private:
  std::unique_ptr<Link> link_;
  std::vector<Member> members_;
  std::map<std::string, NodeId> nodes_;
  double timeout_;
  double last_check_ = 0;
};

}  // namespace mr::detail
