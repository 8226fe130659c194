#include "rpc/rendezvous.hpp"

namespace mr::detail {
namespace {

struct Arrival {
  std::uint32_t stage = 0;
  Rendezvous::Failure failure;
  MR_FIELDS(stage, failure)
};

}  // namespace

Rendezvous::Rendezvous(Session& session) : session_(session), service_(*session.endpoint()) {
  if (session.rank() != 0) return;
  service_.on<Arrival>([this](const Arrival& arrival, const Call& call) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = arrival.failure;
    waiting_[arrival.stage].emplace_back(call.from, call.respond);
    if (++arrivals_ >= session_.size()) release_arrived();
  });
  ticker_ = std::make_unique<Ticker>(0.05, [this] {
    const std::lock_guard lock(mutex_);
    release_arrived();
  });
}

void Rendezvous::release_arrived() {
  if (waiting_.empty()) return;
  const std::set<Rank> lost = session_.endpoint()->lost();
  if (arrivals_ + lost.size() < session_.size()) return;
  std::set<Rank> accounted = lost;
  for (const auto& [stage, arrived] : waiting_) {
    for (const auto& [rank, respond] : arrived) accounted.insert(rank);
  }
  if (accounted.size() < session_.size()) return;
  auto arrived = std::move(waiting_.extract(waiting_.begin()).mapped());
  arrivals_ -= arrived.size();
  // Rank 0 last, since it may then send no more.
  std::stable_partition(arrived.begin(), arrived.end(),
                        [](const auto& each) { return each.first != 0; });
  const std::string outcome = to_bytes(Outcome{failure_, {lost.begin(), lost.end()}});
  for (const auto& [rank, respond] : arrived) respond({{}, outcome});
}

Rendezvous::Outcome Rendezvous::meet(RpcChannel& channel, std::uint32_t stage, Failure failure) {
  const Reply reply = channel.exchange(0, Arrival{stage, std::move(failure)});
  return reply.fault ? Outcome{{{Status::failed, reply.bytes}}, {0}} : reply.as<Outcome>();
}

}  // namespace mr::detail
