#include "base/host/topology.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace mr::detail {

Topology::Topology(std::span<const std::uint64_t> nodes) : column_of(nodes.size()) {
  // A lone node is divided, so that a job runs through the same code there as on a cluster.
  constexpr std::uint32_t sites_of_a_lone_node = 8;
  const bool lone = std::ranges::count(nodes, nodes[0]) == std::ssize(nodes);
  std::unordered_map<std::uint64_t, std::uint32_t> site_ids;
  for (std::uint32_t worker = 0; worker < nodes.size(); ++worker) {
    const std::uint64_t node = lone ? worker % sites_of_a_lone_node : nodes[worker];
    site_of.push_back(site_ids.try_emplace(node, site_ids.size()).first->second);
    sites.resize(site_ids.size());
    sites[site_of.back()].push_back(worker);
  }
  // The workers that a site has beyond the smallest site's are dealt out over the columns.
  columns.resize(
      std::ranges::min_element(sites, {}, [](auto& site) { return site.size(); })->size());
  std::size_t dealt = 0;
  for (const auto& site : sites) {
    for (std::size_t place = 0; place < site.size(); ++place)
      column_of[site[place]] =
          static_cast<std::uint32_t>(place < columns.size() ? place : dealt++ % columns.size());
  }
  for (std::uint32_t worker = 0; worker < nodes.size(); ++worker)
    columns[column_of[worker]].push_back(worker);
}

Topology Topology::flat(std::uint32_t workers) {
  Topology topology;
  topology.site_of.resize(workers);
  std::iota(topology.site_of.begin(), topology.site_of.end(), 0);
  topology.column_of.resize(workers);
  for (const std::uint32_t worker : topology.site_of) topology.sites.push_back({worker});
  topology.columns = {topology.site_of};
  return topology;
}

}  // namespace mr::detail
