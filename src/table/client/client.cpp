#include "table/client/client.hpp"

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/host/machine.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"
#include "rpc/rpc_endpoint.hpp"

namespace mr::detail::tables {
namespace {

// Long enough for several servers to die in turn, and shorter than a receipt lasts.
double patience_seconds(const ClientOptions& options) {
  return std::clamp(10 * options.timeout, 60.0, 1800.0);
}

}  // namespace

void Patience::renew() { deadline_ = boot_seconds() + patience_seconds(client_.options()); }

of_host::Whereabouts Patience::whereabouts() {
  if (client_.is_closed()) throw Error(Status::failed, "the database has been closed");
  if (client_.channel().is_lost(0)) throw Error(Status::failed, lost_master_message);
  auto known = client_.channel()
                   .exchange(client_.options().rank, of_host::GetWhereabouts{})
                   .as<of_host::Whereabouts>();
  if (!known.failure.empty()) throw Error(Status::failed, known.failure);
  return known;
}

void Patience::require_time(const std::string& why) {
  const of_host::Whereabouts known = whereabouts();
  if (stop_request() != StopRequest::no) throw Error(Status::stopped, "stopped on a signal");
  if (boot_seconds() < deadline_) return;
  throw Error(
      Status::failed,
      fmt::format("a table has not answered for {}: {}; check the nodes and the file system",
                  format_seconds(patience_seconds(client_.options())),
                  known.problem.empty() ? why : known.problem));
}

Reply Patience::await(std::future<Reply> reply, bool endless) {
  while (!client_.channel().wait_for(reply, 0.25)) {
    if (endless) renew();
    require_time("its server is stuck");
  }
  return reply.get();
}

void Patience::pause(const std::string& why) {
  require_time(why);
  std::promise<Reply> never;
  client_.channel().wait_for(never.get_future(), pause_);
  pause_ = std::min(1.5 * pause_, 0.1);
}

void Patience::pause(const Reply& failure) {
  // A file that stays away was not replaced by a compaction.
  constexpr int most_files_gone = 20;
  if (failure.fault == Fault::absent && ++files_gone_ > most_files_gone)
    throw Error(Status::failed,
                failure.bytes + "; restore it, or give it up with table check --accept-loss");
  if (failure.fault == Fault::full) renew();
  if (failure.fault != Fault::full && failure.fault != Fault::unreachable &&
      failure.fault != Fault::absent)
    failure.check();
  pause(failure.bytes);
}

const TabletLocation* Client::find(const Tablets& tablets, std::string_view row) {
  const auto after = tablets.upper_bound(row);
  const TabletLocation* const tablet =
      after == tablets.begin() ? nullptr : &std::prev(after)->second;
  return tablet != nullptr && tablet->rows.contains(row) ? tablet : nullptr;
}

void Client::remember(Tablets& tablets, TabletLocation tablet) {
  if (const TabletLocation* const old = find(tablets, tablet.rows.start))
    tablets.erase(std::string(old->rows.start));
  tablets.erase(tablets.lower_bound(tablet.rows.start),
                tablet.rows.end.empty() ? tablets.end() : tablets.lower_bound(tablet.rows.end));
  const std::string start = tablet.rows.start;
  if (tablet.rank) tablets[start] = std::move(tablet);
}

std::optional<TabletLocation> Client::cached(const std::string& table, std::string_view row) {
  const std::lock_guard lock(mutex_);
  const TabletLocation* const tablet = find(tables_[table], row);
  return tablet == nullptr ? std::nullopt : std::optional(*tablet);
}

void Client::forget(const std::string& table, const TabletLocation& tablet) {
  const std::lock_guard lock(mutex_);
  tables_[table].erase(tablet.rows.start);
  // A rank that has lost its tablet of METADATA is never told.
  tables_[""].clear();
}

std::string Client::look_up(const std::string& table, std::string_view row, Patience& patience) {
  const std::string key = metadata_key(table, row);
  bool knows_table = false;
  const auto ask = [&](Rank rank, const std::optional<std::string>& tablet) {
    const Reply reply = patience.await(channel_->start(rank, of_server::Locate{tablet, key}));
    if (reply.fault) return false;
    const std::lock_guard lock(mutex_);
    for (auto& [found, location] : reply.as<of_server::Locate::Answer>()) {
      const std::string name = tablet ? found.substr(0, found.find('\0')) : "";
      knows_table |= name == table;
      remember(tables_[name], std::move(location));
    }
    return true;
  };
  auto metadata = cached("", key);
  if (!metadata) {
    const auto root = patience.whereabouts().root;
    if (!root) return "there is no master";
    if (!ask(*root, std::nullopt) || !(metadata = cached("", key)))
      return "the root tablet does not answer";
  }
  const bool answered = ask(metadata->rank.value_or(0), metadata->rows.start);
  if (cached(table, row)) return {};
  forget("", *metadata);
  if (answered && !knows_table) schema(table, true);
  return answered ? "a tablet has no server" : "METADATA does not answer";
}

std::vector<Client::Group> Client::group(const std::string& table,
                                         std::span<const std::string_view> rows,
                                         Patience& patience) {
  while (true) {
    // All under one lock, since two groups for one tablet could reach it out of order.
    std::unique_lock lock(mutex_);
    const Tablets& tablets = tables_[table];
    std::vector<Group> groups;
    std::map<const TabletLocation*, std::size_t> places;
    std::vector<std::string_view> unknown;
    for (std::uint32_t index = 0; index < rows.size(); ++index) {
      const TabletLocation* const tablet = find(tablets, rows[index]);
      if (tablet == nullptr) {
        unknown.push_back(rows[index]);
        continue;
      }
      const auto [place, is_new] = places.try_emplace(tablet, groups.size());
      if (is_new) groups.push_back({*tablet});
      groups[place->second].members.push_back(index);
    }
    if (unknown.empty()) return groups;
    lock.unlock();
    for (const std::string_view row : unknown) {
      for (std::string why; !cached(table, row) && !(why = look_up(table, row, patience)).empty();)
        patience.pause(why);
    }
  }
}

// They are there once the master has named the root tablet.
std::vector<Schema> Client::schemas(const std::string& prefix) {
  for (Patience patience(*this);;) {
    const Reply reply =
        patience.whereabouts().root
            ? patience.await(channel_->start(options_.rank, of_host::GetSchemas{prefix}))
            : elsewhere("there is no master");
    if (!reply.fault) return reply.as<std::vector<Schema>>();
    patience.pause(reply);
  }
}

std::shared_ptr<const Schema> Client::schema(const std::string& table, bool afresh) {
  std::unique_lock lock(mutex_);
  if (afresh) schemas_.erase(table);
  if (const auto known = schemas_.find(table); known != schemas_.end()) return known->second;
  lock.unlock();
  require_name("table", table);
  std::vector<Schema> found = schemas(table);
  if (found.empty() || found[0].name != table) refuse_absent_table(table);
  lock.lock();
  return schemas_[table] = std::make_shared<const Schema>(std::move(found[0]));
}

TableJob Client::administer(of_master::Administer request) {
  request.role = options_.role;
  request.id = random_number();
  for (Patience patience(*this);;) {
    const auto master = patience.whereabouts().master;
    const Reply reply = master ? patience.await(channel_->start(*master, request), true)
                               : elsewhere("there is no master");
    if (reply.fault) {
      patience.pause(reply);
      continue;
    }
    const std::lock_guard lock(mutex_);
    schemas_.erase(request.table);
    return reply.as<TableJob>();
  }
}

Client::Writer Client::borrow_writer() {
  const std::lock_guard lock(mutex_);
  if (idle_writers_.empty()) return {random_number() | first_random_writer};
  const Writer writer = idle_writers_.back();
  idle_writers_.pop_back();
  return writer;
}

void Client::return_writer(Writer writer) {
  const std::lock_guard lock(mutex_);
  idle_writers_.push_back(writer);
}

}  // namespace mr::detail::tables
