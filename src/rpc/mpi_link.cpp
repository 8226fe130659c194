#include "rpc/mpi_link.hpp"

#include "rpc/keep_forever.hpp"

namespace mr::detail {
namespace {

constexpr int frame_tag = 0;
constexpr int bulk_tag = 1;

}  // namespace

MpiLink::~MpiLink() {
  bool settled = sending_.empty() && receiving_.empty() && leaving_.empty();
  for (MPI_Request& request : receives_) {
    if (request == MPI_REQUEST_NULL) continue;
    int done = 0;
    MPI_Cancel(&request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done == 0 && request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    settled &= done != 0;
  }
  if (settled && std::ranges::none_of(peers_, [](auto& peer) { return peer.second.dead; })) return;
  keep_forever(std::make_shared<decltype(peers_)>(std::move(peers_)));
  keep_forever(std::make_shared<decltype(leaving_)>(std::move(leaving_)));
}

bool MpiLink::check(int result, Rank rank) {
  if (result == MPI_SUCCESS) return true;
  if (!std::exchange(peers_[rank].dead, true)) deliveries_.push_back({rank});
  return false;
}

bool MpiLink::connect(Rank rank) {
  if (!peers_.try_emplace(rank).second) return false;
  ranks_.push_back(rank);
  receives_.resize(ranks_.size());
  completed_.resize(ranks_.size());
  statuses_.resize(ranks_.size());
  post_receive(ranks_.size() - 1);
  return true;
}

void MpiLink::post_receive(std::size_t index) {
  const Rank rank = ranks_[index];
  if (!check(MPI_Irecv(peers_[rank].frame.data(), frame_size, MPI_BYTE, static_cast<int>(rank),
                       frame_tag, comm_, &receives_[index]),
             rank)) {
    receives_[index] = MPI_REQUEST_NULL;
  }
}

// A head ends with the size of its bulk.
Bulk MpiLink::seal(std::string head, const Bulk& bulk) {
  head.resize(head.size() + sizeof(int));
  store(head.data() + head.size() - sizeof(int), bulk ? static_cast<int>(bulk->size()) : 0);
  return std::make_shared<const std::string>(std::move(head));
}

void MpiLink::send(Rank rank, Bulk sealed_head, Bulk bulk) {
  Peer& peer = peers_.at(rank);
  if (peer.dead) return;
  peer.outgoing.push_back(std::move(sealed_head));
  if (!push_frames(rank)) sending_.insert(rank);
  if (!bulk || bulk->empty()) return;
  auto& [bytes, request] = leaving_.emplace_back(std::move(bulk), MPI_REQUEST_NULL);
  if (!check(MPI_Isend(bytes->data(), static_cast<int>(bytes->size()), MPI_BYTE,
                       static_cast<int>(rank), bulk_tag, comm_, &request),
             rank)) {
    leaving_.pop_back();
  }
}

// True if nothing is left to send.
bool MpiLink::push_frames(Rank rank) {
  Peer& to = peers_[rank];
  while (!to.dead) {
    if (!to.outgoing.empty() && to.in_flight.size() < most_frames_in_flight) {
      auto& [head, request] = to.in_flight.emplace_back(to.outgoing.front(), MPI_REQUEST_NULL);
      const std::size_t size = std::min(frame_size, head->size() - to.sent);
      check(MPI_Isend(head->data() + to.sent, static_cast<int>(size), MPI_BYTE,
                      static_cast<int>(rank), frame_tag, comm_, &request),
            rank);
      to.sent = size == frame_size ? to.sent + size : 0;
      if (to.sent == 0) to.outgoing.pop_front();
    } else if (to.in_flight.empty()) {
      break;
    } else {
      int done = 0;
      if (!check(MPI_Test(&to.in_flight.front().second, &done, MPI_STATUS_IGNORE), rank)) break;
      if (done == 0) return false;
      to.in_flight.pop_front();
    }
  }
  return true;
}

bool MpiLink::receive_frames() {
  int count = 0;
  const int result = MPI_Testsome(static_cast<int>(receives_.size()), receives_.data(), &count,
                                  completed_.data(), statuses_.data());
  if (count == MPI_UNDEFINED) return false;
  for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
    const auto index = static_cast<std::size_t>(completed_[i]);
    // The statuses hold an error code only when the call as a whole reports one.
    if (result != MPI_SUCCESS && !check(statuses_[i].MPI_ERROR, ranks_[index])) {
      receives_[index] = MPI_REQUEST_NULL;
      continue;
    }
    int size = 0;
    MPI_Get_count(&statuses_[i], MPI_BYTE, &size);
    Peer& from = peers_[ranks_[index]];
    from.received.append(from.frame.data(), static_cast<std::size_t>(size));
    if (size != frame_size) receive_bulk(ranks_[index], std::exchange(from.received, {}));
    post_receive(index);
  }
  return count > 0;
}

void MpiLink::receive_bulk(Rank rank, std::string head) {
  const auto size = load<int>(head.data() + head.size() - sizeof(int));
  head.resize(head.size() - sizeof(int));
  if (size == 0 && !receiving_.contains(rank))
    return deliveries_.push_back({rank, std::move(head)});
  receiving_.insert(rank);
  auto& [delivery, request] = peers_[rank].arriving.emplace_back(
      Delivery{rank, std::move(head), recycled_bulk(size)}, MPI_REQUEST_NULL);
  delivery.bulk->resize(size);
  if (size == 0) return;
  check(MPI_Irecv(delivery.bulk->data(), size, MPI_BYTE, static_cast<int>(rank), bulk_tag, comm_,
                  &request),
        rank);
}

// True if no message of the rank still waits for its bulk.
bool MpiLink::deliver_arrived(Rank rank) {
  Peer& from = peers_[rank];
  for (; !from.dead && !from.arriving.empty(); from.arriving.pop_front()) {
    int done = 0;
    if (!check(MPI_Test(&from.arriving.front().second, &done, MPI_STATUS_IGNORE), rank)) break;
    if (done == 0) return false;
    deliveries_.push_back(std::move(from.arriving.front().first));
  }
  return true;
}

std::vector<MpiLink::Delivery> MpiLink::poll() {
  // Open MPI makes progress only after it has tested the requests, so an empty test is tried again.
  // Each test costs time for every peer.
  const std::size_t most_tests = std::clamp<std::size_t>(32768 / receives_.size(), 2, 256);
  for (std::size_t empty = 0, tests = 0; empty < 2 && tests < most_tests; ++tests) {
    empty += receive_frames() ? 0U : 1U;
  }
  std::erase_if(receiving_, [&](Rank rank) { return deliver_arrived(rank); });
  std::erase_if(sending_, [&](Rank rank) { return push_frames(rank); });
  leaving_.remove_if([](auto& send) {
    int done = 0;
    return MPI_Test(&send.second, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done != 0;
  });
  return std::exchange(deliveries_, {});
}

}  // namespace mr::detail
