#include "store/switchboard.hpp"

#include <fmt/format.h>

#include <cmath>

namespace mr::detail::chunks {
namespace {

// A disk that has not answered for this long is passed over, though its rank lives.
constexpr double stalled_disk_seconds = 300;
constexpr double parting_seconds = 2;

}  // namespace

RpcEndpoint::RpcEndpoint(MPI_Comm comm, Rank rank, Rank ranks, double timeout)
    : rank_(rank),
      timeout_(timeout),
      mesh_(ranks > 1 ? std::make_unique<Mesh>(comm, static_cast<int>(ranks)) : nullptr),
      heard_(ranks) {}

void RpcEndpoint::set_handler(Handler handler) {
  const std::lock_guard lock(handler_mutex_);
  handler_ = std::move(handler);
}

void RpcEndpoint::set_waker(Work wake) {
  const std::lock_guard lock(mutex_);
  wake_ = std::move(wake);
}

Reply RpcEndpoint::unreachable(Rank rank) const {
  return {Fault::unreachable,
          closed_             ? "the store has been closed"
          : lost_.contains(0) ? "lost contact with rank 0; run the same command again to carry on"
                              : fmt::format("rank {} has stopped answering", rank)};
}

bool RpcEndpoint::is_lost(Rank rank) {
  const std::lock_guard lock(mutex_);
  return lost_.contains(rank);
}

std::vector<Rank> RpcEndpoint::lost() {
  const std::lock_guard lock(mutex_);
  return {lost_.begin(), lost_.end()};
}

void RpcEndpoint::post(Letter letter) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  outbox_.push_back(std::move(letter));
  if (outbox_.size() == 1) wake_ ? wake_() : alarm_.post([] {});
}

void RpcEndpoint::handle(Rank from, Request request, Bulk bulk, Respond then) {
  const std::lock_guard lock(handler_mutex_);
  if (!handler_) return then({Fault::unreachable, "the store has been closed"});
  handler_(from, std::move(request), std::move(bulk), std::move(then));
}

void RpcEndpoint::call(Rank rank, Request request, Bulk bulk, Respond then) {
  if (rank == rank_) return handle(rank, std::move(request), std::move(bulk), std::move(then));
  std::unique_lock lock(mutex_);
  if (closed_ || lost_.contains(rank) || lost_.contains(0)) {
    const Reply reply = unreachable(rank);
    lock.unlock();
    return then(reply);
  }
  const std::uint64_t call = ++calls_;
  const double patience = std::holds_alternative<DiskRequest>(request)
                              ? std::max(stalled_disk_seconds, timeout_)
                              : HUGE_VAL;
  waiting_.emplace(call, Waiting{rank, std::move(then), now_ + patience});
  lock.unlock();
  post({rank, {Envelope::Kind::request, call, {}, to_bytes(request)}, std::move(bulk)});
}

Reply RpcEndpoint::wait(std::future<Reply>& reply) {
  while (mesh_ && std::this_thread::get_id() == main_thread_ &&
         reply.wait_for(std::chrono::microseconds(lively() ? 20 : 200)) !=
             std::future_status::ready) {
    poll();
  }
  return reply.get();
}

void RpcEndpoint::pause() {
  if (poll()) return;
  alarm_.wait(lively() ? 100e-6 : 2e-3);
  alarm_.run_posted();
}

bool RpcEndpoint::poll() {
  if (!mesh_) return false;
  const double now = clock_.now();
  std::vector<Letter> letters;
  {
    const std::lock_guard lock(mutex_);
    now_ = now;
    letters.swap(outbox_);
  }
  bool traffic = !letters.empty();
  for (Letter& letter : letters)
    mesh_->send(letter.to, to_bytes(letter.envelope), std::move(letter.bulk));
  for (Mesh::Delivery& delivery : mesh_->poll()) traffic |= receive(delivery);
  if (now - last_beat_ >= std::min(0.5, timeout_ / 5)) beat();
  if (traffic) last_traffic_ = steady_seconds();
  return traffic;
}

// False for a ping.
bool RpcEndpoint::receive(Mesh::Delivery& delivery) {
  const Rank from = delivery.rank;
  heard_[from] = delivery.head ? now_ : -HUGE_VAL;
  if (!delivery.head) {
    last_beat_ = -HUGE_VAL;
    return true;
  }
  auto envelope = from_bytes<Envelope>(*delivery.head);
  if (rank_ == 0 && is_lost(from)) beat();  // it is back, and can be answered
  if (envelope.kind == Envelope::Kind::ping) {
    if (from == 0 && !is_lost(0)) set_lost(from_bytes<std::set<Rank>>(envelope.bytes));
    return false;
  }
  if (envelope.kind == Envelope::Kind::request) {
    handle(from, from_bytes<Request>(envelope.bytes), std::move(delivery.bulk),
           [this, from, call = envelope.call](Reply reply) {
             post({from,
                   {Envelope::Kind::reply, call, reply.fault, std::move(reply.answer)},
                   std::move(reply.bulk)});
           });
    return true;
  }
  std::unique_lock lock(mutex_);
  const auto waiting = waiting_.extract(envelope.call);
  lock.unlock();
  if (waiting)
    waiting.mapped().then({envelope.fault, std::move(envelope.bytes), std::move(delivery.bulk)});
  return true;
}

void RpcEndpoint::beat() {
  last_beat_ = now_;
  std::set<Rank> lost = rank_ == 0 ? std::set<Rank>{} : lost_;
  const auto peers = rank_ == 0 ? std::pair(Rank{1}, static_cast<Rank>(heard_.size()))
                                : std::pair(Rank{0}, Rank{1});
  for (Rank rank = peers.first; rank < peers.second; ++rank) {
    if (now_ - heard_[rank] > timeout_) lost.insert(rank);
  }
  const std::string ping = to_bytes(Envelope{.bytes = to_bytes(lost)});
  for (Rank rank = peers.first; rank < peers.second; ++rank) {
    if (!mesh_->sending_to(rank)) mesh_->send(rank, ping, nullptr);
  }
  set_lost(std::move(lost));
}

void RpcEndpoint::set_lost(std::set<Rank> lost) {
  intact_ &= lost.empty();
  std::vector<std::pair<Respond, Reply>> failed;
  {
    const std::lock_guard lock(mutex_);
    lost_ = std::move(lost);
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
      Waiting& waiting = entry->second;
      const bool fails =
          closed_ || lost_.contains(0) || lost_.contains(waiting.rank) || now_ > waiting.deadline;
      if (fails) failed.emplace_back(std::move(waiting.then), unreachable(waiting.rank));
      entry = fails ? waiting_.erase(entry) : std::next(entry);
    }
  }
  for (auto& [then, reply] : failed) then(std::move(reply));
}

void RpcEndpoint::close() {
  set_handler({});
  poll();
  const double deadline = steady_seconds() + parting_seconds;
  for (Rank rank = 0; mesh_ && rank_ == 0 && rank < heard_.size(); ++rank) {
    while (!is_lost(rank) && mesh_->sending_to(rank) && steady_seconds() < deadline) mesh_->poll();
  }
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    wake_ = {};
  }
  set_lost(lost_);
  mesh_.reset();
}

}  // namespace mr::detail::chunks
