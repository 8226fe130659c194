#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mr::detail {

// Messages between the master and its workers, in order and with no call that blocks. The
// master's peers are the workers, from 0; a worker's one peer, 0, is the master. Main thread only.
class Link {
 public:
  using Bytes = std::shared_ptr<const std::string>;
  struct Delivery {
    std::uint32_t peer = 0;
    std::optional<std::string> message;  // empty if MPI reports that the peer is dead
  };

  virtual ~Link() = default;
  virtual void send(std::uint32_t peer, Bytes message) = 0;
  virtual std::vector<Delivery> poll() = 0;
  // Whether poll() has yet to hand some message for this peer over.
  virtual bool sending_to(std::uint32_t peer) const = 0;
};

// The master's end and the worker's, for when one process is both.
std::pair<std::unique_ptr<Link>, std::unique_ptr<Link>> make_loopback();

}  // namespace mr::detail
