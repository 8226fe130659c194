#include "table/master/balancer.hpp"

namespace mr::detail::tables {

Moves balance(const Catalog& catalog, const std::map<ServerId, Rank>& servers,
              const std::set<TabletKey>& leaving, const std::string& unloaded) {
  Moves moves;
  if (servers.empty()) return moves;
  std::map<ServerId, std::size_t> in_all;
  for (const auto& [key, owner] : catalog.owners) ++in_all[owner];
  for (const auto& [table, schema] : catalog.tables) {
    if (table == unloaded) continue;
    const auto tablets = of_table(catalog.tablets, table);
    const auto count = static_cast<std::size_t>(std::distance(tablets.begin(), tablets.end()));
    const std::size_t share = (count + servers.size() - 1) / servers.size();
    std::map<ServerId, std::size_t> held;
    std::vector<const TabletKey*> homeless;
    for (const auto& [key, tablet] : tablets) {
      const auto owner = catalog.owners.find(key);
      if (owner == catalog.owners.end()) {
        homeless.push_back(&key);
      } else if (servers.contains(owner->second) && !leaving.contains(key)) {
        std::size_t& has = held[owner->second];
        has < share ? void(++has) : moves.released.push_back(key);
      }
    }
    if (homeless.empty()) continue;
    std::set<std::tuple<std::size_t, std::size_t, Rank, ServerId>> emptiest;
    for (const auto& [server, rank] : servers)
      emptiest.emplace(held[server], in_all[server], rank, server);
    for (const TabletKey* key : homeless) {
      const auto [own, all, rank, server] = emptiest.extract(emptiest.begin()).value();
      moves.assigned[*key] = server;
      emptiest.emplace(own + 1, ++in_all[server], rank, server);
    }
  }
  return moves;
}

}  // namespace mr::detail::tables
