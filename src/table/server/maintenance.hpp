#pragma once

#include "table/server/server_context.hpp"

namespace mr::detail::tables {

// A server's work in the background. One thread flushes memtables. Another follows the master's
// orders, and splits and compacts tablets.
class Maintenance {
 public:
  // `flush_all` returns once all that has been written is in SSTables.
  Maintenance(ServerContext& context, Work flush_all, Work on_flushed)
      : context_(context), flush_all_(std::move(flush_all)), on_flushed_(std::move(on_flushed)) {}

  // These are for any other thread.
  void start_flush();
  void poke();
  // Flushes, does the work that is due, and gives up the tablets. With `hurry` it only flushes.
  Reply leave(bool hurry);
  // Waits until both threads have nothing to do.
  void drain();

 private:
  void flush();
  void wake();
  bool step();
  void follow_orders();
  void release(const std::vector<TabletKey>& keys);
  void tend(const TabletKey& key);
  bool split(const TabletSet::Tablet& tablet);
  void compact(const TabletSet::Tablet& tablet, const std::vector<Sstable>& inputs);
  void report_met();
  // Commits these tablets, each with `change` made to its latest state, and then serves them so.
  void edit(const std::vector<TabletKey>& keys, const std::function<void(TabletState&)>& change,
            const std::string& flushed_log = {});
  void drop_old_receipts(Receipts& receipts);
  void require_running() { context_.tablets.require_running(); }

  ServerContext& context_;
  const Work flush_all_;
  const Work on_flushed_;
  std::mutex boundaries_mutex_;  // a flush and a split each need the tablets' rows to stay
  std::mutex edit_mutex_;

  std::mutex mutex_;  // for the next five
  bool poked_ = false;
  bool awake_ = false;
  std::set<TabletKey> changed_;  // which may now be due for work
  std::set<WriterId> jobs_;
  std::uint64_t numbers_ = 0;

  // The second thread's own.
  std::map<std::string, of_master::TableOrders> tables_;
  std::map<TabletKey, std::uint64_t> met_;  // requests for compaction, until that is committed
  std::set<TabletKey> troubled_;            // that could not be compacted
  bool left_ = false;

  Executor flusher_{false};
  Executor tender_{false};
};

}  // namespace mr::detail::tables
