#include "lock/embedded_locks.hpp"

#include <fmt/format.h>

#include "base/fs/file.hpp"
#include "base/text.hpp"

namespace mr::detail::locks {
namespace {

struct OpenSession {
  double seconds = 0;
  MR_FIELDS(seconds)
};
struct KeepAlive {
  SessionId session = 0;
  MR_FIELDS(session)
};
struct CloseSession : KeepAlive {};
struct ChangeFile {
  Guard guard;
  std::string name;
  std::optional<std::string> contents;
  SessionId session = 0;
  MR_FIELDS(guard, name, contents, session)
};
struct ListFiles {
  std::string prefix;
  MR_FIELDS(prefix)
};
struct WatchFiles {
  std::string prefix;
  Revision after = 0;
  MR_FIELDS(prefix, after)
};

std::string sealed(const std::string& bytes) {
  return fmt::format("mrapp locks 1 {:016x}\n{}", checksum(bytes), bytes);
}

// A launch starts far above the last one's revision, and so need not save each.
Listing load_kept(const std::string& path) {
  constexpr Revision most_in_a_launch = Revision{1} << 32U;
  const std::string file = read_file_if_there(path);
  const std::string bytes = file.substr(file.find('\n') + 1);
  if (!file.empty() && sealed(bytes) != file)
    refuse(quote(path) + " is damaged; remove it, and the next launch makes it anew");
  Listing kept = file.empty() ? Listing{} : from_bytes<Listing>(bytes);
  kept.revision += most_in_a_launch;
  return kept;
}

class Rank0Locks final : public LockService {
 public:
  Rank0Locks(std::shared_ptr<RpcChannel> channel, double seconds)
      : channel_(std::move(channel)), seconds_(seconds) {}

  SessionId open_session(double seconds) override {
    return ask(OpenSession{seconds}).as<SessionId>();
  }
  bool keep_alive(SessionId session) override { return ask(KeepAlive{session}).as<bool>(); }
  void close_session(SessionId session) override { ask(CloseSession{session}).check(); }
  bool write(const Guard& guard, const std::string& name, const std::string& contents,
             SessionId session) override {
    return ask(ChangeFile{guard, name, contents, session}).as<bool>();
  }
  bool remove(const Guard& guard, const std::string& name) override {
    return ask(ChangeFile{guard, name}).as<bool>();
  }
  Listing list(const std::string& prefix) override { return ask(ListFiles{prefix}).as<Listing>(); }

  void watch(const std::string& prefix, Revision after, const std::atomic<bool>& stop) override {
    auto reply = channel_->start(0, WatchFiles{prefix, after});
    while (!stop) {
      if (channel_->wait_for(reply, stop_noticed_within)) return reply.get().check();
    }
  }

 private:
  Reply ask(const auto& request) {
    auto reply = channel_->start(0, request);
    if (channel_->wait_for(reply, seconds_)) return reply.get();
    return {Fault::unreachable, "the lock service on rank 0 does not answer"};
  }

  const std::shared_ptr<RpcChannel> channel_;
  const double seconds_;
};

}  // namespace

template <class Request>
void LockServer::serve(auto answer) {
  service_.on<Request>([this, answer](Request request, const Call& call) {
    thread_.run([this, answer, request = std::move(request), respond = call.respond] {
      respond(Reply::of([&] {
        require_lease();
        return answer(request);
      }));
      wake_watchers();
    });
  });
}

LockServer::LockServer(RpcEndpoint& endpoint, std::string path, const Lease& lease)
    : path_(std::move(path)),
      lease_(lease),
      table_(load_kept(path_)),
      service_(endpoint),
      ticker_(0.1, [this] { thread_.run([this] { tick(); }); }) {
  run_and_wait(thread_, [this] { save(); });

  serve<OpenSession>(
      [this](auto& open) { return table_.open_session(open.seconds, clock_.now()); });
  serve<KeepAlive>([this](auto& keep) { return table_.keep_alive(keep.session, clock_.now()); });
  serve<CloseSession>([this](auto& close) { table_.close_session(close.session); });
  serve<ListFiles>([this](auto& list) { return table_.list(list.prefix); });
  serve<ChangeFile>([this](const ChangeFile& change) {
    const bool changed = table_.change(change.guard, change.name, change.contents, change.session);
    if (changed && change.session == 0) save();
    return changed;
  });
  service_.on<WatchFiles>([this](WatchFiles watch, const Call& call) {
    thread_.run([this, watch = std::move(watch), respond = call.respond] {
      if (table_.has_changed(watch.prefix, watch.after)) return respond({});
      watchers_[watch.prefix].push_back({clock_.now() + longest_watch_seconds, respond});
    });
  });
}

// By the real clock, so that a rank 0 which was frozen looks before it grants anything.
void LockServer::require_lease() {
  const double now = boot_seconds();
  if (now - lease_seen_at_ < 0.05) return;
  if (!exists(lease_.directory()))
    throw ServiceError(Fault::failed, "the database was removed, or taken over by another launch");
  lease_seen_at_ = now;
}

void LockServer::save() {
  replace_file(path_, join(lease_.directory(), "locks"), sealed(to_bytes(table_.kept())));
}

void LockServer::wake_watchers() {
  for (const std::string& name : table_.take_changes()) {
    for (auto& [prefix, watchers] : watchers_) {
      if (!name.starts_with(prefix)) continue;
      for (const Watcher& watcher : std::exchange(watchers, {})) watcher.respond({});
    }
  }
}

void LockServer::tick() {
  const double now = clock_.now();
  table_.expire_sessions(now);
  wake_watchers();
  for (auto& [prefix, watchers] : watchers_) {
    for (; !watchers.empty() && watchers.front().until < now; watchers.pop_front())
      watchers.front().respond({});
  }
}

std::unique_ptr<LockService> connect_to_rank0(std::shared_ptr<RpcChannel> channel, double seconds) {
  return std::make_unique<Rank0Locks>(std::move(channel), seconds);
}

}  // namespace mr::detail::locks
