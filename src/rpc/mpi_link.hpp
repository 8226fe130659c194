#pragma once

#include <mpi.h>

#include <array>
#include <deque>
#include <set>

#include "rpc/link.hpp"

namespace mr::detail {

// One receive is always posted for each peer. So there is no probe of MPI_ANY_SOURCE, which under
// ULFM fails for ever once any rank has died, and no long message that a dying sender could leave
// half received. A message travels as frames of a fixed largest size.
class MpiLink final : public Link {
 public:
  MpiLink(MPI_Comm comm, std::vector<int> ranks, int tag);
  MpiLink(const MpiLink&) = delete;
  MpiLink& operator=(const MpiLink&) = delete;
  ~MpiLink() override;

  void send(std::uint32_t peer, Bytes message) override;
  std::vector<Delivery> poll() override;
  bool sending_to(std::uint32_t peer) const override { return sending_.contains(peer); }

 private:
  // Under the eager limit of Open MPI's shared memory. A shorter frame ends its message.
  static constexpr std::size_t frame_size = 3968;

  // A send may complete only when the receiver looks, which one that naps does seldom.
  static constexpr std::size_t most_frames_in_flight = 64;

  struct Peer {
    int rank = 0;
    bool dead = false;
    std::array<char, frame_size> frame{};
    std::string received;
    std::deque<Bytes> outgoing;
    std::size_t sent = 0;  // of the first outgoing message
    std::deque<std::pair<Bytes, MPI_Request>> in_flight;
  };

  void post_receive(std::uint32_t peer);
  bool receive_frames();
  bool push_frames(std::uint32_t peer);
  void mark_dead(std::uint32_t peer);

  MPI_Comm comm_;
  int tag_;
  std::unique_ptr<std::vector<Peer>> peers_;
  std::vector<MPI_Request> receives_;
  std::vector<int> completed_;
  std::vector<MPI_Status> statuses_;
  std::set<std::uint32_t> sending_;
  std::vector<Delivery> deliveries_;
};

}  // namespace mr::detail
