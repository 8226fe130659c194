#pragma once

#include <condition_variable>

#include "table/protocol.hpp"
#include "table/tablet/family_reader.hpp"

namespace mr::detail::tables {

// The tablets of one server, and its writes that are in no SSTable yet. Any thread may call.
//
// All tablets share one memtable and one commit log, which together are a generation. When it is
// full it is frozen and flushed whole, and its log is removed. So a log never holds a write twice,
// and a split need not touch the memtable.
class TabletSet {
 public:
  struct Tablet {
    std::shared_ptr<const Schema> schema;
    std::shared_ptr<const TabletState> state;
    bool serving = true;
    bool paused = false;
    bool stalled = false;  // until a compaction
  };
  struct Recent {
    Receipts receipts;
    std::uint64_t bytes = 0;
  };
  struct Generation {
    std::shared_ptr<MemTable> memtable = std::make_shared<MemTable>();
    std::map<TabletKey, Recent> written;
    std::string log;
  };
  struct WriteTarget {
    TabletView view;  // with the writes that are not yet durable
    bool must_wait = false;
    Receipt last;
  };

  // It has only what is durable.
  std::optional<TabletView> view(const std::string& table, std::string_view row);
  std::optional<Tablet> find(const TabletKey& key);
  std::set<TabletKey> keys();

  // These are for the one thread that writes. note_write() returns whether the tablet has been
  // written enough to be split.
  std::optional<WriteTarget> write_target(const TabletKey& key, WriterId writer);
  MemTable& memtable() const { return *active_.memtable; }
  bool note_write(const TabletView& target, WriterId writer, const Receipt& receipt,
                  std::size_t bytes);
  void publish();
  // Starts a new generation, once the one before has been flushed.
  void freeze(std::string log);

  Generation frozen();
  void wait_for_flush();
  void load(std::shared_ptr<const Schema> schema, TabletState state);
  // A state with a new key is split from the one before it.
  void install(std::vector<TabletState> states, bool ends_flush = false);
  void change(const TabletKey& key, const std::function<void(Tablet&)>& how);
  void remove(const TabletKey& key);

  // From now on require_running() throws this, and so do the calls that wait.
  void halt(Reply why);
  void require_running();

 private:
  TabletView view_of(const Tablet& tablet, std::uint64_t sequence) const;
  void wait_for_flush(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable flushed_;
  std::map<TabletKey, Tablet> tablets_;
  Generation active_;
  std::optional<Generation> frozen_;
  std::uint64_t published_ = MemTable::least_sequence;
  Reply halted_;
};

}  // namespace mr::detail::tables
