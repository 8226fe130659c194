#pragma once

#include <array>
#include <thread>

#include "rpc/rpc_channel.hpp"

namespace mr::detail {

// Lets a forked child make calls: a thread of the parent makes them for it. Make it before the
// fork.
class ForkProxy {
 public:
  explicit ForkProxy(RpcChannel& channel);
  ForkProxy(const ForkProxy&) = delete;
  ForkProxy& operator=(const ForkProxy&) = delete;
  ~ForkProxy();

  std::shared_ptr<RpcChannel> channel_for_child() const;

 private:
  void serve(RpcChannel& channel) const;

  std::array<int, 2> sockets_{};  // the parent's and the child's
  std::thread thread_;
};

}  // namespace mr::detail
