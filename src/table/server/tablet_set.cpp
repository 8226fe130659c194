#include "table/server/tablet_set.hpp"

namespace mr::detail::tables {

TabletView TabletSet::view_of(const Tablet& tablet, std::uint64_t sequence) const {
  TabletView view{tablet.schema, tablet.state, {active_.memtable}, sequence};
  if (frozen_) view.memtables.push_back(frozen_->memtable);
  return view;
}

std::optional<TabletView> TabletSet::view(const std::string& table, std::string_view row) {
  const std::lock_guard lock(mutex_);
  const auto found = find_start(tablets_, table, row);
  if (found == tablets_.end() || !found->second.serving || !found->second.state->rows.contains(row))
    return std::nullopt;
  return view_of(found->second, published_);
}

std::optional<TabletSet::Tablet> TabletSet::find(const TabletKey& key) {
  const std::lock_guard lock(mutex_);
  const auto found = tablets_.find(key);
  return found == tablets_.end() ? std::nullopt : std::optional(found->second);
}

std::set<TabletKey> TabletSet::keys() {
  const std::lock_guard lock(mutex_);
  std::set<TabletKey> keys;
  for (const auto& [key, tablet] : tablets_) keys.insert(keys.end(), key);
  return keys;
}

std::optional<TabletSet::WriteTarget> TabletSet::write_target(const TabletKey& key,
                                                              WriterId writer) {
  const std::lock_guard lock(mutex_);
  const auto found = tablets_.find(key);
  if (found == tablets_.end() || !found->second.serving) return std::nullopt;
  const Tablet& tablet = found->second;
  WriteTarget target{view_of(tablet, UINT64_MAX), tablet.paused || tablet.stalled};
  const auto look_in = [&](const Receipts& receipts) {
    if (const auto receipt = receipts.find(writer); receipt != receipts.end())
      target.last = receipt->second;
  };
  look_in(tablet.state->receipts);
  for (const Generation* generation : {frozen_ ? &*frozen_ : &active_, &active_}) {
    if (const auto recent = generation->written.find(key); recent != generation->written.end())
      look_in(recent->second.receipts);
  }
  return target;
}

// It may have been split since the view was taken.
bool TabletSet::note_write(const TabletView& target, WriterId writer, const Receipt& receipt,
                           std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  bool is_large = false;
  for (auto tablet = tablets_.find(target.state->key());
       tablet != tablets_.end() && tablet->first.first == target.state->table &&
       target.state->rows.contains(tablet->first.second);
       ++tablet) {
    Recent& recent = active_.written[tablet->first];
    recent.receipts[writer] = receipt;
    is_large |= (recent.bytes += bytes) > target.schema->tablet_size;
  }
  return is_large;
}

void TabletSet::publish() {
  const std::lock_guard lock(mutex_);
  published_ = active_.memtable->sequence();
}

void TabletSet::wait_for_flush(std::unique_lock<std::mutex>& lock) {
  flushed_.wait(lock, [&] { return !frozen_ || halted_.fault; });
  halted_.check();
}

void TabletSet::wait_for_flush() {
  std::unique_lock lock(mutex_);
  wait_for_flush(lock);
}

void TabletSet::freeze(std::string log) {
  std::unique_lock lock(mutex_);
  wait_for_flush(lock);
  active_.log = std::move(log);
  frozen_ = std::exchange(active_, {std::make_shared<MemTable>(active_.memtable->sequence())});
}

TabletSet::Generation TabletSet::frozen() {
  const std::lock_guard lock(mutex_);
  return frozen_.value_or(Generation{});
}

void TabletSet::load(std::shared_ptr<const Schema> schema, TabletState state) {
  const TabletKey key = state.key();
  const std::lock_guard lock(mutex_);
  // It is paused until its table's orders have been applied to it.
  tablets_[key] = {std::move(schema), std::make_shared<const TabletState>(std::move(state)), true,
                   true};
}

void TabletSet::install(std::vector<TabletState> states, bool ends_flush) {
  std::optional<Generation> flushed;  // so that it is freed outside the lock
  const std::lock_guard lock(mutex_);
  TabletKey before;
  for (TabletState& state : states) {
    const TabletKey key = state.key();
    if (!tablets_.contains(key)) {
      tablets_[key] = tablets_.at(before);
      for (Generation* generation : {&active_, frozen_ ? &*frozen_ : &active_}) {
        if (const auto recent = generation->written.find(before);
            recent != generation->written.end())
          generation->written[key] = recent->second;
      }
    }
    tablets_[key].state = std::make_shared<const TabletState>(std::move(state));
    before = key;
  }
  if (!ends_flush) return;
  flushed.swap(frozen_);
  flushed_.notify_all();
}

void TabletSet::change(const TabletKey& key, const std::function<void(Tablet&)>& how) {
  const std::lock_guard lock(mutex_);
  if (const auto found = tablets_.find(key); found != tablets_.end()) how(found->second);
}

void TabletSet::remove(const TabletKey& key) {
  const std::lock_guard lock(mutex_);
  tablets_.erase(key);
}

void TabletSet::halt(Reply why) {
  const std::lock_guard lock(mutex_);
  if (!halted_.fault) halted_ = std::move(why);
  flushed_.notify_all();
}

void TabletSet::require_running() {
  const std::lock_guard lock(mutex_);
  halted_.check();
}

}  // namespace mr::detail::tables
