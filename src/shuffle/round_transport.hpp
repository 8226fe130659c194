// The rounds of a wave, in which every member may send a bounded slot of bytes to every other.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"

namespace mr::detail {

// Members are numbered by their place in the wave's list. The transport owns a round from start()
// until poll() says it is over; between rounds one other thread may use it.
struct Round {
  // Each side takes about `bytes`, so counts and displacements stay far inside an int.
  Round(std::size_t members, std::size_t bytes);

  std::span<char> outgoing(std::size_t member) const { return {send.data() + member * slot, slot}; }
  std::string_view incoming(std::size_t member) const {
    return {receive.data() + member * slot, static_cast<std::size_t>(receive_sizes[member])};
  }

  std::size_t slot;
  Buffer send;
  Buffer receive;
  std::vector<int> send_sizes;
  std::vector<int> receive_sizes;
  bool more_to_send = false;    // after this round
  std::vector<bool> expecting;  // the members whose stream to this one has not ended
};

// Main thread only. Destroying a transport in mid-round abandons the round.
class RoundTransport {
 public:
  enum class State { busy, done, broken };

  virtual ~RoundTransport() = default;
  virtual void start() = 0;
  virtual State poll() = 0;
  // Whether the wave goes on. Ask once the last round is unpacked and the next is packed.
  virtual bool needs_round() const = 0;
};

// MPI_Ialltoallv among all ranks of `workers`.
std::unique_ptr<RoundTransport> make_collective_transport(MPI_Comm workers,
                                                          std::shared_ptr<Round> round);

// The same bytes in point-to-point messages, among any of them. It needs no repair after a death.
std::unique_ptr<RoundTransport> make_pairwise_transport(MPI_Comm workers,
                                                        std::shared_ptr<Round> round,
                                                        std::vector<std::uint32_t> members,
                                                        std::uint32_t wave);

}  // namespace mr::detail
