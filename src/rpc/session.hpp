#pragma once

#include "base/host/machine.hpp"
#include "rpc/rpc_endpoint.hpp"
#include "rpc/world.hpp"

namespace mr::detail {

// One call of mr::main, mr::run or mr::with_store on one rank: all that outlasts a stage of a
// pipeline. Main thread only, but for rank(), size() and signal().
class Session {
 public:
  // `name` starts its messages, and `started` is by steady_seconds().
  Session(World& world, std::string name, double started, double timeout);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { endpoint_->close(); }

  Rank rank() const { return static_cast<Rank>(world_.rank()); }
  Rank size() const { return static_cast<Rank>(world_.size()); }
  World& world() const { return world_; }
  const std::shared_ptr<RpcEndpoint>& endpoint() const { return endpoint_; }
  double started() const { return started_; }

  // All ranks start the same conversations in the same order, so they agree on the number.
  std::uint64_t start_conversation() { return ++conversations_; }
  template <class Message>
  void send(std::span<const Rank> ranks, const Message& message, std::uint64_t conversation,
            const Bulk& bulk = nullptr) {
    endpoint_->send(ranks, method_of<Message>() + conversation, to_bytes(message), bulk);
  }

  // Runs `work` on rank 0, and gives every rank its result, or throws the same Error on each.
  // Unlike a broadcast it outlives lost workers, and the workers give up if rank 0 is lost.
  template <class Work>
  auto run_on_rank0(Work work) {
    if constexpr (std::is_void_v<decltype(work())>) {
      share(method_of<Work>(), [&] { return work(), ""; });
    } else {
      return from_bytes<decltype(work())>(
          share(method_of<Work>(), [&] { return to_bytes(work()); }));
    }
  }

  const Membership& membership() const { return endpoint_->membership(); }
  // Whether this rank is the one to print how the job ended.
  bool speaks() const { return rank() == (membership().has_failed(0) ? 1 : 0); }

  // Collective. It says that the processes are ours, and not a calling program's: we may then
  // signal them, and leave stuck threads behind.
  void own_processes();
  bool owns_processes() const { return owns_processes_; }
  // A launcher waits for ever on a frozen rank. Rank 0 can signal those of its own node, and this
  // returns whether it did.
  bool signal(Rank rank, int signal) const;

  // Waits for all ranks that are alive. After it no message is on its way, and every call fails.
  void close();

  std::string name;
  bool all_need_report = false;  // and not only its counts
  bool threads_left = false;     // user code is stuck or has crashed in this process

 private:
  std::string share(Method place, const std::function<std::string()>& work);

  World& world_;
  const double started_;
  const std::shared_ptr<RpcEndpoint> endpoint_;
  std::uint64_t conversations_ = 0;
  std::vector<ProcessId> processes_;  // on rank 0
  bool owns_processes_ = false;
};

}  // namespace mr::detail
