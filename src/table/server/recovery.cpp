#include "table/server/recovery.hpp"

#include "table/files/log.hpp"
#include "table/tablet/compaction.hpp"
#include "table/tablet/log_record.hpp"

namespace mr::detail::tables {

std::vector<TabletState> recover_tablets(
    of_master::Recovery recovery, const std::map<std::string, of_master::TableOrders>& tables,
    ServerContext& context) {
  std::map<TabletKey, TabletState> tablets;
  for (TabletState& tablet : recovery.tablets) {
    const TabletKey key = tablet.key();
    tablets[key] = std::move(tablet);
  }
  NewFiles files = context.new_files();
  auto memtable = std::make_shared<MemTable>();
  std::set<TabletState*> written;
  const auto flush = [&] {
    for (TabletState* tablet : std::exchange(written, {})) {
      const TabletView view{std::make_shared<const Schema>(tables.at(tablet->table).schema),
                            std::make_shared<const TabletState>(*tablet),
                            {memtable}};
      std::ranges::move(
          write_memtables(view, *context.cache, files, [&] { context.tablets.require_running(); }),
          std::back_inserter(tablet->sstables));
    }
    memtable = std::make_shared<MemTable>();
  };
  const auto replay = [&](const LogRecord& head, const Mutation& mutation, Timestamp time) {
    const auto found = find_start(tablets, head.table, mutation.row);
    if (found == tablets.end() || !found->second.rows.contains(mutation.row))
      throw Fatal("a commit log does not belong to the manifest; restore both from one backup");
    TabletState& tablet = found->second;
    memtable->apply(tables.at(head.table).schema, mutation, time);
    tablet.receipts[head.writer] = head.receipt;
    tablet.last_time = std::max(tablet.last_time, time);
    written.insert(&tablet);
  };

  const Directory& directory = context.launch.directory;
  for (const std::string& name : recovery.logs) seal_log(directory.log(name));
  for (const std::string& name : recovery.logs) {
    LogReader log(directory.log(name));
    for (std::string record; log.next(record);) {
      for_each_mutation(record, replay);
      if (memtable->size() >= context.budget.memtable() / 2) flush();
    }
  }
  flush();
  files.keep();
  recovery.tablets.clear();
  for (auto& [key, tablet] : tablets) recovery.tablets.push_back(std::move(tablet));
  return std::move(recovery.tablets);
}

}  // namespace mr::detail::tables
