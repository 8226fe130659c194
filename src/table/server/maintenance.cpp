#include "table/server/maintenance.hpp"

#include "base/stop.hpp"
#include "base/text.hpp"
#include "store/paths.hpp"
#include "table/server/recovery.hpp"
#include "table/tablet/compaction.hpp"

namespace mr::detail::tables {
namespace {

// Far longer than a client goes on trying.
constexpr Timestamp receipts_last = Timestamp{3600} * 1'000'000;

// In the store a node's disk may go at any moment, and another try then uses other nodes.
template <class Try>
auto with_retries(const ServerContext& context, Try attempt) {
  for (int tries = 1; in_store(context.launch.directory.root) && tries < 4; ++tries) {
    try {
      return attempt();
    } catch (const std::runtime_error&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100 * tries));
    }
  }
  return attempt();
}

}  // namespace

void Maintenance::start_flush() {
  flusher_.run([this] { context_.attempt([this] { flush(); }); });
}

void Maintenance::drain() {
  for (Executor* thread : {&tender_, &flusher_}) run_and_wait(*thread, [] {});
}

void Maintenance::flush() {
  const std::lock_guard boundaries(boundaries_mutex_);
  TabletSet::Generation frozen = context_.tablets.frozen();
  std::vector<TabletKey> keys;
  for (const auto& [key, recent] : frozen.written) keys.push_back(key);
  auto made = with_retries(context_, [&] {
    NewFiles files = context_.new_files();
    std::map<TabletKey, std::vector<Sstable>> sstables;
    for (const TabletKey& key : keys) {
      const auto tablet = context_.tablets.find(key).value_or(TabletSet::Tablet{});
      sstables[key] = write_memtables({tablet.schema, tablet.state, {frozen.memtable}},
                                      *context_.cache, files, [this] { require_running(); });
    }
    files.keep();
    return sstables;
  });
  frozen.memtable.reset();
  edit(
      keys,
      [&](TabletState& state) {
        std::ranges::move(made[state.key()], std::back_inserter(state.sstables));
        for (const auto& [writer, receipt] : frozen.written[state.key()].receipts) {
          state.receipts[writer] = receipt;
          state.last_time = std::max(state.last_time, receipt.time);
        }
        drop_old_receipts(state.receipts);
      },
      frozen.log);
  on_flushed_();
}

// A job's own last until it has committed, however long it is stopped for.
void Maintenance::drop_old_receipts(Receipts& receipts) {
  const std::lock_guard lock(mutex_);
  std::erase_if(receipts, [&, now = wall_microseconds()](const auto& entry) {
    const auto& [writer, receipt] = entry;
    return writer >= first_random_writer ? now - receipt.time > receipts_last
                                         : writer <= numbers_ && !jobs_.contains(writer);
  });
}

void Maintenance::edit(const std::vector<TabletKey>& keys,
                       const std::function<void(TabletState&)>& change,
                       const std::string& flushed_log) {
  const std::lock_guard editing(edit_mutex_);
  of_master::Commit commit{.flushed_log = flushed_log};
  for (const TabletKey& key : keys) {
    if (const auto tablet = context_.tablets.find(key))
      change(commit.tablets.emplace_back(*tablet->state));
  }
  context_.master.commit(commit);
  for (const TabletState& state : commit.tablets) {
    context_.tablets.change(state.key(), [stalled = depth_of(state) >= stalling_depth](
                                             auto& tablet) { tablet.stalled = stalled; });
  }
  {
    const std::lock_guard lock(mutex_);
    context_.tablets.install(std::move(commit.tablets), !flushed_log.empty());
    changed_.insert(keys.begin(), keys.end());
  }
  wake();
}

void Maintenance::poke() {
  {
    const std::lock_guard lock(mutex_);
    poked_ = true;
  }
  wake();
}

// One step at a time, so that leave() can come between two.
void Maintenance::wake() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(awake_, true)) return;
  tender_.run([this] {
    std::unique_lock waking(mutex_);
    awake_ = false;
    waking.unlock();
    context_.attempt([this] { step() ? wake() : void(); });
  });
}

// False if there was nothing to do.
bool Maintenance::step() {
  if (left_) return false;
  std::unique_lock lock(mutex_);
  const bool poked = std::exchange(poked_, false);
  const auto next = poked || changed_.empty() ? decltype(changed_)::node_type()
                                              : changed_.extract(changed_.begin());
  lock.unlock();
  if (poked) {
    follow_orders();
  } else if (next) {
    tend(next.value());
  } else if (!met_.empty()) {
    report_met();
  } else {
    return false;
  }
  return true;
}

void Maintenance::follow_orders() {
  of_master::Orders orders = context_.master.orders(context_.tablets.keys());
  std::map<std::string, std::shared_ptr<const Schema>> schemas;
  for (const auto& [name, table] : orders.tables)
    schemas[name] = std::make_shared<const Schema>(table.schema);
  std::vector<TabletKey> due;
  for (TabletState& state : orders.load) {
    due.push_back(state.key());
    context_.tablets.load(schemas.at(due.back().first), std::move(state));
  }
  bool must_flush = false;
  for (const TabletKey& key : context_.tablets.keys()) {
    const of_master::TableOrders& table = orders.tables.at(key.first);
    context_.tablets.change(key, [&](TabletSet::Tablet& tablet) {
      tablet.paused = table.paused;
      if (table.compaction == 0 || table.compaction == tablet.state->compacted_for) return;
      due.push_back(key);
      must_flush |= table.major;
    });
  }
  {
    const std::lock_guard lock(mutex_);
    changed_.insert(due.begin(), due.end());
    jobs_ = std::move(orders.jobs);
    numbers_ = orders.numbers;
  }
  tables_ = std::move(orders.tables);
  if (must_flush) flush_all_();
  if (!orders.release.empty()) release(orders.release);
  for (const of_master::Recovery& recovery : orders.recoveries) {
    context_.master.commit(
        {.tablets =
             with_retries(context_, [&] { return recover_tablets(recovery, tables_, context_); }),
         .recovered = recovery.server});
  }
}

void Maintenance::release(const std::vector<TabletKey>& keys) {
  for (const TabletKey& key : keys)
    context_.tablets.change(key, [](auto& tablet) { tablet.serving = false; });
  flush_all_();
  context_.master.commit({.released = keys});
  for (const TabletKey& key : keys) {
    if (const auto tablet = context_.tablets.find(key)) {
      for (const Sstable& sstable : tablet->state->sstables) context_.cache->close(sstable);
    }
    context_.tablets.remove(key);
    met_.erase(key);
    troubled_.erase(key);
  }
}

void Maintenance::tend(const TabletKey& key) {
  const auto tablet = context_.tablets.find(key);
  if (!tablet) return;
  const of_master::TableOrders& table = tables_.at(key.first);
  const bool is_asked = table.compaction != 0 && table.compaction != tablet->state->compacted_for &&
                        (!met_.contains(key) || met_[key] != table.compaction);
  if (is_asked && table.major) {
    for (const FamilySchema& family : tablet->schema->families)
      compact(*tablet, sstables_of(*tablet->state, family.id));
  } else if (!troubled_.contains(key)) {
    try {
      if (split(*tablet)) return;
      if (const auto inputs = choose_compaction(*tablet->state); !inputs.empty())
        return compact(*tablet, inputs);
    } catch (const std::runtime_error& error) {
      // What is damaged in one SSTable, or a disk too full to merge on, need not stop the rest.
      const auto* const fault = dynamic_cast<const ServiceError*>(&error);
      if (fault != nullptr &&
          (fault->fault() == Fault::expired || fault->fault() == Fault::unreachable))
        throw;
      print_lines("table " + key.first,
                  std::string("a tablet is left uncompacted: ") + error.what());
      troubled_.insert(key);
    }
  }
  if (troubled_.contains(key))
    context_.tablets.change(key, [](auto& each) { each.stalled = false; });
  if (is_asked) met_[key] = table.compaction;
}

void Maintenance::report_met() {
  std::vector<TabletKey> keys;
  for (const auto& [key, request] : met_) keys.push_back(key);
  edit(keys, [this](TabletState& state) { state.compacted_for = met_.at(state.key()); });
  met_.clear();
}

bool Maintenance::split(const TabletSet::Tablet& tablet) {
  if (tablet.state->size() <= tablet.schema->tablet_size) return false;
  const TabletKey key = tablet.state->key();
  const std::scoped_lock lock(boundaries_mutex_, edit_mutex_);
  const auto latest = context_.tablets.find(key).value_or(tablet).state;
  std::vector<TabletState> pieces =
      split_tablet(*latest, tablet.schema->tablet_size, *context_.cache);
  if (pieces.size() == 1) return false;
  context_.master.commit({.tablets = pieces});
  const std::lock_guard noting(mutex_);
  for (const TabletState& piece : pieces) {
    changed_.insert(piece.key());
    if (met_.contains(key)) met_[piece.key()] = met_[key];
  }
  context_.tablets.install(std::move(pieces));
  return true;
}

void Maintenance::compact(const TabletSet::Tablet& tablet, const std::vector<Sstable>& inputs) {
  if (inputs.empty()) return;
  const TabletState& state = *tablet.state;
  const FamilySchema& family =
      *std::ranges::find(tablet.schema->families, inputs[0].family, &FamilySchema::id);
  const bool has_older = !sstables_of(state, family.id)[0].is(inputs[0]);
  const TabletView view{tablet.schema, std::make_shared<const TabletState>(
                                           TabletState{state.table, state.rows, inputs})};
  const auto merged = with_retries(context_, [&] {
    NewFiles files = context_.new_files();
    auto made = write_family(view, family, has_older, *context_.cache, files,
                             [this] { require_running(); });
    files.keep();
    return made;
  });
  edit({state.key()}, [&](TabletState& latest) {
    const auto is_input = [&](const Sstable& sstable) {
      return std::ranges::any_of(inputs, [&](const Sstable& input) { return input.is(sstable); });
    };
    if (merged) latest.sstables.insert(std::ranges::find_if(latest.sstables, is_input), *merged);
    std::erase_if(latest.sstables, is_input);
  });
  for (const Sstable& input : inputs) context_.cache->close(input);
}

Reply Maintenance::leave(bool hurry) {
  return run_and_wait(tender_, [&] {
    return context_.attempt([&] {
      for (const TabletKey& key : context_.tablets.keys())
        context_.tablets.change(key, [](auto& tablet) { tablet.serving = false; });
      flush_all_();
      const auto take_changed = [this] {
        const std::lock_guard lock(mutex_);
        return std::exchange(changed_, {});
      };
      for (std::set<TabletKey> keys; !hurry && !(keys = take_changed()).empty();) {
        for (const TabletKey& key : keys) stop_request() == StopRequest::no ? tend(key) : void();
      }
      left_ = true;
      context_.master.commit({.leaves = true});
    });
  });
}

}  // namespace mr::detail::tables
