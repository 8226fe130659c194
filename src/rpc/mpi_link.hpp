#pragma once

#include <mpi.h>

#include <array>
#include <deque>
#include <list>
#include <map>

#include "rpc/rpc_channel.hpp"

namespace mr::detail {

// Messages between two ranks, in order and with no call that blocks. Main thread only.
//
// A message's head travels as frames of a fixed largest size, and one receive is always posted for
// each connected rank. So there is no probe of MPI_ANY_SOURCE, which under ULFM fails for ever once
// any rank has died, and no long head that a dying sender could leave half received.
class MpiLink {
 public:
  // Under the eager limit of Open MPI's shared memory. A shorter frame ends its head.
  static constexpr std::size_t frame_size = 3968;

  struct Delivery {
    Rank rank = 0;
    std::optional<std::string> head;  // empty if MPI reports that the rank is dead
    std::shared_ptr<std::string> bulk;
  };

  explicit MpiLink(MPI_Comm comm) : comm_(comm) {}
  MpiLink(const MpiLink&) = delete;
  MpiLink& operator=(const MpiLink&) = delete;
  ~MpiLink();

  // Starts to receive from the rank. False if it did so already.
  bool connect(Rank rank);
  // Prepares a head for send(), which may take it for any number of ranks.
  static Bulk seal(std::string head, const Bulk& bulk);
  void send(Rank rank, Bulk sealed_head, Bulk bulk);
  std::vector<Delivery> poll();
  // The ranks for which some message has not yet been handed to MPI whole.
  const std::set<Rank>& sending() const { return sending_; }

 private:
  // A send may complete only when the receiver polls, which a sleeping rank does seldom.
  static constexpr std::size_t most_frames_in_flight = 64;

  struct Peer {
    bool dead = false;
    std::array<char, frame_size> frame{};
    std::string received;
    std::deque<std::pair<Delivery, MPI_Request>> arriving;  // they wait for a bulk
    std::deque<Bulk> outgoing;
    std::size_t sent = 0;  // of the first outgoing head
    std::deque<std::pair<Bulk, MPI_Request>> in_flight;
  };

  void post_receive(std::size_t index);
  bool receive_frames();
  void receive_bulk(Rank rank, std::string head);
  bool deliver_arrived(Rank rank);
  bool push_frames(Rank rank);
  // Returns whether the MPI call succeeded, and otherwise reports the rank as dead.
  bool check(int result, Rank rank);

  MPI_Comm comm_;
  std::map<Rank, Peer> peers_;
  // These four have an entry for each peer, in the order of connecting.
  std::vector<Rank> ranks_;
  std::vector<MPI_Request> receives_;
  std::vector<int> completed_;
  std::vector<MPI_Status> statuses_;

  std::set<Rank> sending_;
  std::set<Rank> receiving_;
  std::list<std::pair<Bulk, MPI_Request>> leaving_;
  std::vector<Delivery> deliveries_;
};

}  // namespace mr::detail
