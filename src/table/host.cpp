#include "table/host.hpp"

#include <fmt/format.h>

#include "base/stop.hpp"

namespace mr::detail::tables {
namespace {

// The first few workers stand for election.
constexpr Rank last_candidate = 8;

}  // namespace

template <class Request, class Part>
void Host::pass_to(std::unique_ptr<Part>& part) {
  service_.on<Request>([this, &part](Request request, Call call) {
    std::unique_lock lock(mutex_);
    if (part) return part->take(std::move(request), std::move(call));
    lock.unlock();
    call.respond(elsewhere());
  });
}

Host::Host(Launch launch, RpcEndpoint& endpoint, Rank rank,
           std::unique_ptr<locks::LockService> service, bool replicated)
    : launch_(std::move(launch)),
      endpoint_(endpoint),
      rank_(rank),
      locks_(std::move(service)),
      replicated_(replicated),
      service_(endpoint) {
  pass_to<of_server::Get>(server_);
  pass_to<of_server::Scan>(server_);
  pass_to<of_server::Write>(server_);
  pass_to<of_server::Poke>(server_);
  pass_to<of_master::GetOrders>(master_);
  pass_to<of_master::Commit>(master_);
  pass_to<of_master::Administer>(master_);
  const auto to_metadata = [this](auto request, const Call& call) {
    call.respond(metadata_.answer(std::move(request)));
  };
  service_.on<of_server::Locate>(to_metadata);
  service_.on<of_server::SetLocations>(to_metadata);
  service_.on<of_host::GetWhereabouts>([this](auto /*request*/, const Call& call) {
    std::unique_lock lock(mutex_);
    std::string answer = to_bytes(whereabouts_);
    lock.unlock();
    call.respond({{}, std::move(answer)});
  });
  service_.on<of_host::GetSchemas>([this](const of_host::GetSchemas& request, const Call& call) {
    lookups_.run([this, request, respond = call.respond] {
      respond(Reply::of([&] {
        std::vector<Schema> schemas;
        for (const auto& [name, file] : locks_->list(schema_files + request.prefix).files)
          schemas.push_back(from_bytes<Schema>(file.contents));
        return schemas;
      }));
    });
  });
  thread_ = std::jthread([this] { keep_sessions(); });
}

void Host::keep_sessions() {
  while (!stopping_) {
    const Reply ended = Reply::of([this] { run_session(); });
    std::unique_lock lock(mutex_);
    whereabouts_ = {};
    (ended.fault == Fault::failed ? whereabouts_.failure : whereabouts_.problem) = ended.bytes;
    lock.unlock();
    if (ended.fault && !stopping_) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

// Whether all workers below this rank are.
bool Host::all_lost(Rank end) const {
  for (Rank rank = 1; rank < std::min(end, launch_.ranks); ++rank) {
    if (!endpoint_.is_lost(rank)) return false;
  }
  return true;
}

void Host::run_session() {
  session_over_ = false;
  if (stopping_) return;
  locks::LockSession session(*locks_, launch_.timeout, [this] { session_over_ = true; });
  // Rank 0 takes either part only when nobody else is left for it.
  const auto follow = [&] {
    if (!server_ && (rank_ != 0 || all_lost(launch_.ranks))) start_server(session);
    const locks::Listing listing = locks_->list(master_files);
    const bool stands = replicated_ && rank_ != 0
                            ? rank_ <= last_candidate
                            : rank_ == 0 && (!replicated_ || all_lost(last_candidate + 1));
    // It may have got the lock, and lost the answer.
    const auto holder = listing.files.find(master_lock);
    if (stands && !master_ && !listing.files.contains(failure_file) &&
        (holder == listing.files.end() ||
         holder->second.contents == to_bytes(Address{launch_.id, rank_}))) {
      start_master(session);
    }
    of_host::Whereabouts known;
    for (const auto& [name, file] : listing.files) {
      const auto address = from_bytes<Address>(file.contents);
      if (address.launch != launch_.id) continue;
      if (name == failure_file) known.failure = address.message;
      if (name == master_lock) known.master = address.rank;
      if (name == root_file) known.root = address.rank;
    }
    {
      const std::lock_guard lock(mutex_);
      whereabouts_ = std::move(known);
    }
    locks_->watch(master_files, listing.revision, session_over_);
  };
  Reply followed;
  while (!stopping_ && !session_over_ &&
         (!followed.fault || followed.fault == Fault::unreachable)) {
    if (!(followed = Reply::of(follow)).fault) continue;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const std::lock_guard lock(mutex_);
    whereabouts_.problem = followed.bytes;
  }
  end_session();
  followed.check();
}

void Host::start_server(locks::LockSession& session) {
  const std::lock_guard parts(parts_mutex_);
  if (closing_) return;
  auto server = std::make_unique<TabletServer>(launch_, endpoint_, rank_, session,
                                               [this] { session_over_ = true; });
  const std::string name = fmt::format("{}{:016x}", server_files, server->id());
  {
    const std::lock_guard lock(mutex_);
    server_ = std::move(server);
  }
  // If it is not known whether the file is there, only the session's end can settle that.
  const std::string address = to_bytes(Address{launch_.id, rank_});
  if (Reply::of([&] { session.write_ephemeral({name}, name, address); }).fault)
    session_over_ = true;
}

void Host::start_master(locks::LockSession& session) {
  const auto lock = session.try_lock(master_lock, to_bytes(Address{launch_.id, rank_}));
  if (!lock) return;
  std::unique_ptr<TableMaster> master;
  const Reply started = Reply::of([&] {
    master = std::make_unique<TableMaster>(launch_, endpoint_, session, *lock,
                                           [this] { session_over_ = true; });
  });
  if (started.fault == Fault::expired) started.check();
  if (started.fault)
    session.write_ephemeral(*lock, failure_file,
                            to_bytes(Address{launch_.id, rank_, started.bytes}));
  const std::lock_guard guard(mutex_);
  master_ = std::move(master);
}

// The server is stopped first, since close_server() may be waiting for it.
void Host::end_session() {
  if (server_) server_->stop();
  const std::lock_guard parts(parts_mutex_);
  std::unique_lock lock(mutex_);
  const auto master = std::move(master_);
  const auto server = std::move(server_);
  lock.unlock();
}

Reply Host::close_server(bool hurry) {
  const std::lock_guard parts(parts_mutex_);
  closing_ = true;
  if (!server_) return {};
  // Its logs are enough, if the master cannot be reached.
  const Ticker watchdog(0.1, [this, deadline = steady_seconds() + 3 * launch_.timeout]() mutable {
    const std::lock_guard lock(mutex_);
    if (whereabouts_.master && whereabouts_.problem.empty())
      deadline = steady_seconds() + 3 * launch_.timeout;
    if (steady_seconds() > deadline || stop_request() == StopRequest::at_once) server_->stop();
  });
  return server_->leave(hurry);
}

Reply Host::close_master() {
  const std::lock_guard parts(parts_mutex_);
  std::unique_lock lock(mutex_);
  TableMaster* const master = master_.get();
  lock.unlock();
  return master != nullptr ? master->close() : Reply{};
}

void Host::stop() {
  stopping_ = session_over_ = true;
  if (thread_.joinable()) thread_.join();
}

}  // namespace mr::detail::tables
