#include "rpc/rpc_endpoint.hpp"

#include <fmt/format.h>
#include <numeric>

namespace mr::detail {
namespace {

// The membership watches only the links to rank 0, so a call between two other ranks has a limit.
constexpr double worker_call_seconds = 300;
constexpr double parting_seconds = 2;

// MPI cannot wake a sleeping thread, so it sleeps briefly after news, and longer when idle.
constexpr double shortest_sleep = 20e-6;
constexpr double longest_sleep = 2e-3;
constexpr double longest_sleep_expecting = 200e-6;
// For so long after a call or a reply, another is expected.
constexpr double calls_follow_within = 0.05;
constexpr double eager_seconds = 200e-6;

constexpr const char* closed_message = "the launch has been closed";

}  // namespace

RpcEndpoint::RpcEndpoint(MPI_Comm comm, Rank rank, Rank ranks, std::span<const Rank> site,
                         double timeout)
    : rank_(rank), relay_(rank, ranks, site), membership_(rank, ranks, timeout) {
  if (ranks == 1) return;
  link_.emplace(comm);
  watched_.resize(rank == 0 ? ranks - 1 : 1);
  std::iota(watched_.begin(), watched_.end(), rank == 0 ? 1 : 0);
  for (const Rank peer : watched_) link_->connect(peer);
  for (const Rank peer : relay_.neighbours()) link_->connect(peer);
}

bool RpcEndpoint::is_lost(Rank rank) {
  const std::lock_guard lock(mutex_);
  return membership_.lost().contains(rank);
}

std::set<Rank> RpcEndpoint::lost() {
  const std::lock_guard lock(mutex_);
  return membership_.lost();
}

void RpcEndpoint::set_timeout(double seconds) {
  const std::lock_guard lock(mutex_);
  membership_.set_timeout(seconds, clock_.now());
  next_heartbeat_ = next_check_ = 0;
}

Reply RpcEndpoint::unreachable(Rank rank) const {
  return {Fault::unreachable, membership_.has_failed(0) ? lost_master_message
                              : closed_ || rank == 0
                                  ? closed_message
                                  : fmt::format("rank {} has stopped answering", rank)};
}

void RpcEndpoint::set_handler(Method method, Handler handler) {
  const std::lock_guard lock(handlers_mutex_);
  handlers_[method] = std::move(handler);
  if (auto early = early_requests_.extract(method)) {
    for (auto& [request, call] : early.mapped())
      dispatch(method, std::move(request), std::move(call));
  }
}

void RpcEndpoint::dispatch(Method method, std::string request, Call call) {
  const std::lock_guard lock(handlers_mutex_);
  const auto found = handlers_.find(method);
  if (found == handlers_.end()) {
    early_requests_[method].emplace_back(std::move(request), std::move(call));
  } else if (found->second) {
    found->second(request, std::move(call));
  } else if (call.respond) {
    call.respond({Fault::unreachable, closed_message});
  }
}

Bulk RpcEndpoint::seal(const Envelope& envelope, std::string bytes, const Bulk& bulk) {
  bytes.append(reinterpret_cast<const char*>(&envelope), sizeof envelope);
  return MpiLink::seal(std::move(bytes), bulk);
}

void RpcEndpoint::post(Rank to, const Envelope& envelope, std::string bytes, Bulk bulk) {
  Bulk head = seal(envelope, std::move(bytes), bulk);
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  outbox_.push_back({to, std::move(head), std::move(bulk)});
  if (outbox_.size() == 1 && alarm_) alarm_->post([] {});
}

// Two workers receive from each other only once rank 0 has introduced them.
void RpcEndpoint::transmit(Outgoing message) {
  if (link_->connect(message.to))
    link_->send(0, seal({.kind = Kind::introduction}, to_bytes(message.to)), nullptr);
  link_->send(message.to, std::move(message.head), std::move(message.bulk));
}

void RpcEndpoint::connect(Rank rank) {
  if (link_ && rank != rank_) link_->connect(rank);
}

void RpcEndpoint::send(std::span<const Rank> ranks, Method method, std::string message,
                       const Bulk& bulk) {
  if (std::ranges::count(ranks, rank_) != 0) {
    dispatch(method, message, {rank_, bulk});
    if (alarm_) alarm_->post([] {});
  }
  if (!link_) return;
  const Bulk head = seal({method}, std::move(message), bulk);
  for (const Rank rank : ranks) {
    if (rank != rank_) transmit({rank, head, bulk});
  }
}

void RpcEndpoint::call_method(Rank rank, Method method, std::string request, Bulk bulk,
                              Respond then) {
  if (rank == rank_)
    return dispatch(method, std::move(request), {rank, std::move(bulk), std::move(then)});
  std::unique_lock lock(mutex_);
  if (closed_ || membership_.lost().contains(rank) || membership_.lost().contains(0)) {
    const Reply reply = unreachable(rank);
    lock.unlock();
    return then(reply);
  }
  const std::uint64_t call = ++calls_;
  const double patience =
      rank == 0 || rank_ == 0 ? HUGE_VAL : std::max(worker_call_seconds, membership_.timeout());
  pending_.emplace(call, PendingCall{rank, std::move(then), now_ + patience});
  lock.unlock();
  post(rank, {method, call}, std::move(request), std::move(bulk));
}

void RpcEndpoint::run(const std::function<Activity()>& step,
                      const std::shared_ptr<Mailbox>& mailbox) {
  {
    const std::lock_guard lock(mutex_);
    alarm_ = mailbox;
  }
  for (double sleep = shortest_sleep;;) {
    const bool posted = mailbox->run_posted();
    const bool arrived = poll();
    const Activity activity = step();
    if (activity == Activity::finished) return;
    // Each poll tests a receive for every watched rank, so with many it pays to let news gather.
    if (watched_.size() > 1000)
      std::this_thread::sleep_for(watched_.size() * std::chrono::nanoseconds(200));
    if (posted || arrived || activity == Activity::busy) {
      sleep = shortest_sleep;
      continue;
    }
    if (eager_ && now_ - last_call_ < eager_seconds) {
      std::this_thread::yield();
      continue;
    }
    mailbox->wait(sleep);
    const bool expecting =
        activity == Activity::expecting || now_ - last_call_ < calls_follow_within;
    sleep = std::min(sleep * 1.5, expecting ? longest_sleep_expecting : longest_sleep);
  }
}

void RpcEndpoint::run_until(const std::function<bool()>& finished, Activity meanwhile) {
  run([&] { return finished() ? Activity::finished : meanwhile; });
}

Reply RpcEndpoint::wait(std::future<Reply> reply) {
  if (std::this_thread::get_id() == main_thread_ && link_)
    run_until([&] { return is_ready(reply); }, Activity::expecting);
  return reply.get();
}

bool RpcEndpoint::wait_for(const std::future<Reply>& reply, double seconds) {
  if (std::this_thread::get_id() != main_thread_ || !link_) return is_ready(reply, seconds);
  const double end = steady_seconds() + seconds;
  run_until([&] { return is_ready(reply) || steady_seconds() >= end; }, Activity::expecting);
  return is_ready(reply);
}

void RpcEndpoint::poll_during(const Work& work) {
  if (!link_) return work();
  const auto mailbox = std::make_shared<Mailbox>();
  std::packaged_task<void()> task(work);
  auto result = task.get_future();
  Activity activity = Activity::idle;
  const std::jthread thread([&] {
    task();
    mailbox->post([&] { activity = Activity::finished; });
  });
  run([&] { return activity; }, mailbox);
  result.get();
}

void RpcEndpoint::flush() {
  run_until([&] { return !link_ || std::ranges::includes(membership_.lost(), link_->sending()); },
            Activity::expecting);
}

// True if anything but heartbeats has left or arrived.
bool RpcEndpoint::poll() {
  if (!link_) return false;
  std::vector<Outgoing> outgoing;
  {
    const std::lock_guard lock(mutex_);
    now_ = clock_.now();
    outgoing.swap(outbox_);
  }
  bool traffic = !outgoing.empty();
  if (traffic) last_call_ = now_;
  for (Outgoing& message : outgoing) transmit(std::move(message));
  for (MpiLink::Delivery& delivery : link_->poll()) traffic |= receive(delivery);
  if (now_ >= next_check_) {
    next_check_ = now_ + membership_.heartbeat_interval();
    fail_hopeless_calls();
  }
  if (now_ >= next_heartbeat_) send_heartbeats();
  return traffic;
}

bool RpcEndpoint::receive(MpiLink::Delivery& delivery) {
  const Rank from = delivery.rank;
  std::unique_lock lock(mutex_);
  if (!delivery.head) {
    membership_.lose(from, Membership::Reason::died);
    next_check_ = 0;
    return true;
  }
  membership_.heard(from, now_);
  std::string& bytes = *delivery.head;
  const auto envelope = load<Envelope>(bytes.data() + bytes.size() - sizeof(Envelope));
  bytes.resize(bytes.size() - sizeof(Envelope));
  if (envelope.kind == Kind::heartbeat) {
    receive_heartbeat(from, bytes);
    return false;
  }
  if (envelope.kind == Kind::goodbye) {
    membership_.lose(from, Membership::Reason::left);
    relay_.neighbour_left(from);
    if (!from_bytes<bool>(bytes)) membership_.give_up_collectives();
    next_check_ = 0;
  }
  const auto pending = pending_.extract(envelope.kind == Kind::reply ? envelope.call : 0);
  lock.unlock();

  if (envelope.call != 0) last_call_ = now_;
  if (envelope.kind == Kind::introduction && rank_ == 0) {
    link_->send(from_bytes<Rank>(bytes), seal(envelope, to_bytes(from)), nullptr);
  } else if (envelope.kind == Kind::introduction) {
    link_->connect(from_bytes<Rank>(bytes));
  } else if (envelope.kind == Kind::request) {
    const Respond respond = [this, from, call = envelope.call](Reply reply) {
      post(from, {0, call, Kind::reply, reply.fault.has_value(), reply.fault.value_or(Fault{})},
           std::move(reply.bytes), std::move(reply.bulk));
    };
    dispatch(envelope.method, std::move(bytes),
             {from, std::move(delivery.bulk), envelope.call != 0 ? respond : nullptr});
  } else if (pending) {
    pending.mapped().then({envelope.failed ? std::optional(envelope.fault) : std::nullopt,
                           std::move(bytes), std::move(delivery.bulk)});
  }
  return true;
}

// Those of rank 0 say who is lost, and those of a relay whom it has heard.
void RpcEndpoint::receive_heartbeat(Rank from, const std::string& bytes) {
  if (rank_ == 0) {
    relay_.heard(from, false, now_);
    for (const Rank rank : from_bytes<std::vector<Rank>>(bytes)) {
      membership_.heard(rank, now_);
      relay_.heard(rank, true, now_);
    }
    return;
  }
  if (relay_.is_relay() && from != 0) return relay_.heard_neighbour(from);
  membership_.heard(0, now_);
  membership_.adopt(from_bytes<std::set<Rank>>(bytes));
  if (!membership_.lost().empty()) next_check_ = 0;
  relay_.heard(0, from != 0, now_);
  if (!relay_.is_relay() || next_heartbeat_ == HUGE_VAL) return;
  const Bulk head = seal({.kind = Kind::heartbeat}, bytes);
  for (const Rank rank : relay_.neighbours()) send_heartbeat(rank, head);
}

// None pile up for a rank that takes no messages.
void RpcEndpoint::send_heartbeat(Rank to, const Bulk& head) {
  if (!link_->sending().contains(to)) link_->send(to, head, nullptr);
}

void RpcEndpoint::send_heartbeats() {
  next_heartbeat_ = now_ + membership_.heartbeat_interval();
  if (membership_.has_failed(0)) return;
  const Bulk head = seal({.kind = Kind::heartbeat},
                         rank_ == 0 ? to_bytes(membership_.lost()) : to_bytes(relay_.take_heard()));
  for (const Rank rank : watched_) {
    if (relay_.is_direct(rank, now_, membership_.heartbeat_interval())) send_heartbeat(rank, head);
  }
  if (!relay_.is_relay() && !relay_.neighbours().empty())
    send_heartbeat(*relay_.neighbours().begin(), head);
}

void RpcEndpoint::fail_hopeless_calls() {
  std::vector<std::pair<Respond, Reply>> failed;
  {
    const std::lock_guard lock(mutex_);
    membership_.check(now_);
    const std::set<Rank>& lost = membership_.lost();
    std::erase_if(pending_, [&](auto& entry) {
      const PendingCall& call = entry.second;
      const bool fails =
          closed_ || lost.contains(0) || lost.contains(call.rank) || now_ > call.deadline;
      if (fails) failed.emplace_back(call.then, unreachable(call.rank));
      return fails;
    });
  }
  for (auto& [then, reply] : failed) then(std::move(reply));
}

// The goodbye is the last message, since one that outlived the communicator could reach the next
// communicator that MPI makes.
void RpcEndpoint::leave() {
  if (!link_) return;
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  poll();  // which sends what is left in the outbox
  next_heartbeat_ = HUGE_VAL;
  const Bulk goodbye = seal({.kind = Kind::goodbye}, to_bytes(membership_.intact()));
  for (const Rank rank : watched_) link_->send(rank, goodbye, nullptr);
  for (const Rank rank : neighbours_) link_->send(rank, goodbye, nullptr);
  run_until([&] {
    return rank_ == 0 ? membership_.lost().size() == watched_.size()
                      : membership_.lost().contains(0);
  });
  const auto has_failed = [&](Rank rank) { return membership_.has_failed(rank); };
  run_until([&, deadline = now_ + parting_seconds] {
    const bool all_parted = relay_.neighbours().empty() || !membership_.intact();
    return (all_parted && std::ranges::all_of(link_->sending(), has_failed)) || now_ > deadline;
  });
  if (!relay_.neighbours().empty()) give_up_collectives();
}

void RpcEndpoint::close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  fail_hopeless_calls();
  link_.reset();
}

}  // namespace mr::detail
