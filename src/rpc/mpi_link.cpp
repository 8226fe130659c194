#include "rpc/mpi_link.hpp"

#include <algorithm>

#include "rpc/keep_forever.hpp"

namespace mr::detail {

MpiLink::MpiLink(MPI_Comm comm, std::vector<int> ranks, int tag)
    : comm_(comm),
      tag_(tag),
      peers_(std::make_unique<std::vector<Peer>>(ranks.size())),
      receives_(ranks.size(), MPI_REQUEST_NULL),
      completed_(ranks.size()),
      statuses_(ranks.size()) {
  for (std::uint32_t peer = 0; peer < ranks.size(); ++peer) {
    (*peers_)[peer].rank = ranks[peer];
    post_receive(peer);
  }
}

MpiLink::~MpiLink() {
  bool settled =
      std::ranges::all_of(*peers_, [](const Peer& peer) { return peer.in_flight.empty(); });
  for (MPI_Request& request : receives_) {
    if (request == MPI_REQUEST_NULL) continue;
    int done = 0;
    MPI_Cancel(&request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done == 0 && request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    settled &= done != 0;
  }
  if (!settled) keep_forever(std::move(peers_));
}

void MpiLink::mark_dead(std::uint32_t peer) {
  if (!std::exchange((*peers_)[peer].dead, true)) deliveries_.push_back({peer, std::nullopt});
}

void MpiLink::post_receive(std::uint32_t peer) {
  Peer& from = (*peers_)[peer];
  if (MPI_Irecv(from.frame.data(), frame_size, MPI_BYTE, from.rank, tag_, comm_,
                &receives_[peer]) != MPI_SUCCESS) {
    receives_[peer] = MPI_REQUEST_NULL;
    mark_dead(peer);
  }
}

void MpiLink::send(std::uint32_t peer, Bytes message) {
  if ((*peers_)[peer].dead) return;
  (*peers_)[peer].outgoing.push_back(std::move(message));
  if (!push_frames(peer)) sending_.insert(peer);
}

// True if nothing is left to send.
bool MpiLink::push_frames(std::uint32_t peer) {
  Peer& to = (*peers_)[peer];
  while (!to.dead) {
    int result = MPI_SUCCESS;
    if (!to.outgoing.empty() && to.in_flight.size() < most_frames_in_flight) {
      auto& [message, request] = to.in_flight.emplace_back(to.outgoing.front(), MPI_REQUEST_NULL);
      const std::size_t size = std::min(frame_size, message->size() - to.sent);
      result = MPI_Isend(message->data() + to.sent, static_cast<int>(size), MPI_BYTE, to.rank, tag_,
                         comm_, &request);
      to.sent = size == frame_size ? to.sent + size : 0;
      if (to.sent == 0) to.outgoing.pop_front();
    } else if (to.in_flight.empty()) {
      break;
    } else {
      int done = 0;
      result = MPI_Test(&to.in_flight.front().second, &done, MPI_STATUS_IGNORE);
      if (result == MPI_SUCCESS && done == 0) return false;
      to.in_flight.pop_front();
    }
    if (result != MPI_SUCCESS) mark_dead(peer);
  }
  return true;
}

bool MpiLink::receive_frames() {
  int count = 0;
  const int result = MPI_Testsome(static_cast<int>(receives_.size()), receives_.data(), &count,
                                  completed_.data(), statuses_.data());
  if (count == MPI_UNDEFINED) return false;
  for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
    const auto peer = static_cast<std::uint32_t>(completed_[i]);
    // The statuses hold an error code only when the call as a whole reports one.
    if (result != MPI_SUCCESS && statuses_[i].MPI_ERROR != MPI_SUCCESS) {
      receives_[peer] = MPI_REQUEST_NULL;
      mark_dead(peer);
      continue;
    }
    int size = 0;
    MPI_Get_count(&statuses_[i], MPI_BYTE, &size);
    Peer& from = (*peers_)[peer];
    from.received.append(from.frame.data(), static_cast<std::size_t>(size));
    if (size != frame_size) deliveries_.push_back({peer, std::exchange(from.received, {})});
    post_receive(peer);
  }
  return count > 0;
}

std::vector<Link::Delivery> MpiLink::poll() {
  // Open MPI makes progress only after it has looked, so an empty look is tried again.
  for (int empty = 0, looks = 0; empty < 2 && looks < 256; ++looks) {
    empty += receive_frames() ? 0 : 1;
  }
  std::erase_if(sending_, [&](std::uint32_t peer) { return push_frames(peer); });
  return std::exchange(deliveries_, {});
}

}  // namespace mr::detail
