// The lock service that rank 0 provides, for as long as a launch lasts.
#pragma once

#include "base/fs/lease.hpp"
#include "lock/lock_table.hpp"
#include "rpc/rpc_endpoint.hpp"

namespace mr::detail::locks {

class LockServer {
 public:
  // Files that are not ephemeral are kept in `path`. No session is renewed once the lease, which
  // must outlast this object, has gone to another launch.
  LockServer(RpcEndpoint& endpoint, std::string path, const Lease& lease);
  ~LockServer() { service_.close(); }

 private:
  struct Watcher {
    double until = 0;
    Respond respond;
  };

  template <class Request>
  void serve(auto answer);
  void require_lease();
  void save();
  void wake_watchers();
  void tick();

  const std::string path_;
  const Lease& lease_;
  double lease_seen_at_ = 0;
  LockTable table_;
  std::map<std::string, std::deque<Watcher>> watchers_;  // by prefix
  AwakeClock clock_;
  RpcService service_;
  Executor thread_{false};
  Ticker ticker_;
};

// A call fails after `seconds`.
std::unique_ptr<LockService> connect_to_rank0(std::shared_ptr<RpcChannel> channel, double seconds);

}  // namespace mr::detail::locks
