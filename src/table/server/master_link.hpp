#pragma once

#include <mutex>

#include "table/protocol.hpp"

namespace mr::detail::tables {

// A server's calls to whoever is the master. Any thread may call. Each waits for as long as there
// is none, and throws ServiceError once the server has been taken for dead or is stopped.
class MasterLink {
 public:
  MasterLink(RpcChannel& channel, Rank rank, ServerId server)
      : channel_(channel), rank_(rank), server_(server) {}

  ServerId server() const { return server_; }
  of_master::Orders orders(std::set<TabletKey> held) {
    return ask(of_master::GetOrders{server_, std::move(held)}).as<of_master::Orders>();
  }
  void commit(of_master::Commit commit) {
    const std::lock_guard lock(mutex_);
    commit.server = server_;
    commit.number = ++commits_;
    ask(commit).check();
  }
  void stop() { stopped_ = true; }

 private:
  template <class Request>
  Reply ask(const Request& request) {
    for (double pause = 2e-4; !stopped_ && !channel_.is_lost(0); pause = std::min(2 * pause, 0.1)) {
      const Reply where = channel_.exchange(rank_, of_host::GetWhereabouts{});
      const auto known = where.as<of_host::Whereabouts>();
      if (!known.failure.empty()) return {Fault::failed, known.failure};
      if (known.master) {
        auto coming = channel_.start(*known.master, request);
        while (!is_ready(coming, 0.05)) {
          if (stopped_) return elsewhere("its server has stopped");
        }
        if (Reply reply = coming.get(); reply.fault != Fault::unreachable) return reply;
      }
      std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    }
    return elsewhere("its server has stopped");
  }

  RpcChannel& channel_;
  const Rank rank_;
  const ServerId server_;
  std::atomic<bool> stopped_{false};
  std::mutex mutex_;
  std::uint64_t commits_ = 0;
};

}  // namespace mr::detail::tables
