#include "table/files/catalog.hpp"

namespace mr::detail::tables {
namespace {

template <class Key, class Value>
void apply_changes(std::map<Key, Value>& map, Changes<Key, Value>& changes) {
  for (auto& [key, value] : changes) {
    if (value) {
      map[key] = std::move(*value);
    } else {
      map.erase(key);
    }
  }
}

}  // namespace

std::uint64_t TabletState::size() const {
  std::uint64_t bytes = 0;
  for (const Sstable& sstable : sstables) bytes += sstable.share;
  return bytes;
}

void Catalog::apply(Edit edit) {
  apply_changes(tables, edit.tables);
  apply_changes(tablets, edit.tablets);
  apply_changes(owners, edit.owners);
  apply_changes(servers, edit.servers);
  apply_changes(jobs, edit.jobs);
  if (edit.totals) totals = std::move(*edit.totals);
}

const Schema& Catalog::schema(const std::string& table) const {
  const auto found = tables.find(table);
  if (found == tables.end()) refuse_absent_table(table);
  return found->second;
}

std::optional<RowRange> intersection(const RowRange& one, const RowRange& other) {
  RowRange both{std::max(one.start, other.start), one.end.empty() || other.end.empty()
                                                      ? one.end + other.end
                                                      : std::min(one.end, other.end)};
  return both.contains(both.start) ? std::optional(std::move(both)) : std::nullopt;
}

}  // namespace mr::detail::tables
