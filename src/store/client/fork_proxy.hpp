#pragma once

#include <array>
#include <thread>

#include "store/client/client.hpp"

namespace mr::detail::chunks {

// Lets a forked child use the mounted store, if there is one: a thread of the parent makes the
// child's calls. Make it before the fork.
class ForkProxy {
 public:
  ForkProxy();
  ForkProxy(const ForkProxy&) = delete;
  ForkProxy& operator=(const ForkProxy&) = delete;
  ~ForkProxy();

  void use_in_child() const;

 private:
  void serve() const;

  std::shared_ptr<Client> client_;
  std::array<int, 2> sockets_{};  // the parent's and the child's
  std::thread thread_;
};

}  // namespace mr::detail::chunks
