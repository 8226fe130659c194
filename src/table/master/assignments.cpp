#include "table/master/assignments.hpp"

#include <algorithm>

#include "table/master/balancer.hpp"

namespace mr::detail::tables {

Assignments::Assignments(const Catalog& catalog, Apply apply)
    : catalog_(catalog), apply_(std::move(apply)) {
  for (const auto& [key, owner] : catalog.owners) owned_[owner].insert(key);
}

void Assignments::apply(Edit edit) {
  for (const auto& [key, owner] : edit.owners) {
    if (const auto old = catalog_.owners.find(key); old != catalog_.owners.end())
      owned_[old->second].erase(key);
    if (owner) owned_[*owner].insert(key);
    leaving_.erase(key);
    changed = true;
  }
  apply_(std::move(edit));
}

void Assignments::remove_server(ServerId server, Edit& edit) {
  edit.servers[server] = std::nullopt;
  for (const TabletKey& key : owned_[server]) edit.owners[key] = std::nullopt;
  recoverers_.erase(server);
}

void Assignments::set_servers(std::map<ServerId, Rank> alive) {
  std::erase_if(alive, [&](const auto& server) { return left_.contains(server.first); });
  // Those that a master before this one knew may be at work on its orders.
  for (const auto& [server, rank] : alive) {
    if (!servers_.contains(server) && catalog_.servers.contains(server)) unaware.insert(server);
  }
  changed |= alive != servers_;
  servers_ = std::move(alive);
  std::erase_if(unaware, [&](ServerId server) { return !servers_.contains(server); });
  Edit edit;
  for (const auto& [server, state] : catalog_.servers) {
    if (servers_.contains(server) || state.dead) continue;
    state.logs.empty() ? remove_server(server, edit)
                       : void(edit.servers[server].emplace(state).dead = true);
  }
  if (!edit.servers.empty()) apply(std::move(edit));
}

void Assignments::set_demand(Demand demand) {
  const std::string& table = demand.table.empty() ? demand_.table : demand.table;
  for (const auto& [key, owner] : of_table(catalog_.owners, table)) {
    if (servers_.contains(owner)) unaware.insert(owner);
  }
  demand_ = std::move(demand);
  changed = true;
}

bool Assignments::is_met() const {
  if (demand_.unloaded) return of_table(catalog_.owners, demand_.table).empty();
  const auto tablets = of_table(catalog_.tablets, demand_.table);
  return demand_.compaction == 0 ||
         std::all_of(tablets.begin(), tablets.end(), [&](const auto& tablet) {
           return tablet.second.compacted_for == demand_.compaction;
         });
}

void Assignments::plan() {
  Edit edit;
  const auto give_work = [&](ServerId server) {
    unaware.insert(server);
    if (!catalog_.servers.contains(server)) edit.servers[server].emplace();
    return server;
  };
  auto turn = servers_.begin();
  for (const auto& [server, state] : catalog_.servers) {
    if (!state.dead || servers_.empty() || servers_.contains(recoverers_[server])) continue;
    if (turn == servers_.end()) turn = servers_.begin();
    recoverers_[server] = give_work(turn++->first);
  }
  const Moves moves = balance(catalog_, servers_, leaving_, demand_.unloaded ? demand_.table : "");
  for (const auto& [key, server] : moves.assigned) edit.owners[key] = give_work(server);
  for (const TabletKey& key : moves.released) {
    leaving_.insert(key);
    give_work(catalog_.owners.at(key));
  }
  if (!edit.owners.empty() || !edit.servers.empty()) apply(std::move(edit));
  changed = false;
}

of_master::Orders Assignments::orders(const of_master::GetOrders& request) {
  const auto state = catalog_.servers.find(request.server);
  if (state == catalog_.servers.end() ? !request.held.empty() : state->second.dead)
    throw ServiceError(Fault::expired, "this server was taken for dead");
  unaware.erase(request.server);
  of_master::Orders orders{.numbers = catalog_.totals.numbers};
  for (const auto& [key, job] : catalog_.jobs) orders.jobs.insert(job.number);
  const auto add_table = [&](const std::string& table) {
    if (orders.tables.contains(table)) return;
    const Demand demand = table == demand_.table ? demand_ : Demand{};
    orders.tables[table] = {catalog_.tables.at(table), demand.compaction, demand.major,
                            demand.paused};
  };
  for (const TabletKey& key : owned_[request.server]) {
    add_table(key.first);
    if (leaving_.contains(key) || (demand_.unloaded && key.first == demand_.table)) {
      orders.release.push_back(key);
    } else if (!request.held.contains(key)) {
      orders.load.push_back(catalog_.tablets.at(key));
    }
  }
  for (const auto& [dead, recoverer] : recoverers_) {
    if (recoverer != request.server) continue;
    auto& recovery =
        orders.recoveries.emplace_back(of_master::Recovery{dead, catalog_.servers.at(dead).logs});
    for (const TabletKey& key : owned_[dead]) {
      add_table(key.first);
      recovery.tablets.push_back(catalog_.tablets.at(key));
    }
  }
  return orders;
}

void Assignments::commit(of_master::Commit commit) {
  const auto known = catalog_.servers.find(commit.server);
  const bool is_alive = known != catalog_.servers.end() && !known->second.dead;
  if (commit.leaves) {
    left_.insert(commit.server);
    servers_.erase(commit.server);
    unaware.erase(commit.server);
    if (!is_alive) return;
  }
  if (!is_alive) throw ServiceError(Fault::expired, "this server was taken for dead");
  if (commit.number <= known->second.commits) return;

  Edit edit;
  ServerState& state = edit.servers[commit.server].emplace(known->second);
  state.commits = commit.number;
  if (!commit.new_log.empty()) state.logs.push_back(commit.new_log);
  std::erase(state.logs, commit.flushed_log);
  // Under a new master two may recover one server, and only the first counts.
  if (commit.recovered != 0 && !catalog_.servers.contains(commit.recovered)) commit.tablets.clear();
  for (TabletState& tablet : commit.tablets) {
    const TabletKey key = tablet.key();
    if (!catalog_.tablets.contains(key)) edit.owners[key] = commit.server;
    edit.tablets[key] = std::move(tablet);
  }
  for (const TabletKey& key : commit.released) edit.owners[key] = std::nullopt;
  if (commit.recovered != 0) remove_server(commit.recovered, edit);
  if (commit.leaves) remove_server(commit.server, edit);
  apply(std::move(edit));
}

}  // namespace mr::detail::tables
