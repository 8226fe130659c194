#include "store/master/replica_manager.hpp"

#include <algorithm>

namespace mr::detail::chunks {
namespace {

constexpr unsigned most_copies_to_a_disk = 2;
constexpr std::size_t moves_in_a_round = 1024;

}  // namespace

void ReplicaManager::add_place(Chunk& chunk, DiskId disk) {
  if (std::ranges::count(chunk.disks(), disk) != 0 || chunk.count == chunk.places.size()) return;
  chunk.places[chunk.count++] = disk;
  ++disks_[disk].chunks;
  disks_[disk].used += chunk.length;
}

void ReplicaManager::drop_place(ChunkId id, Chunk& chunk, DiskId disk) {
  const auto end = chunk.places.begin() + chunk.count;
  if (std::remove(chunk.places.begin(), end, disk) == end) return;
  --chunk.count;
  --disks_[disk].chunks;
  disks_[disk].used -= chunk.length;
  damaged_.erase({id, disk});
}

void ReplicaManager::remove(const ChunkName& chunk, DiskId disk) {
  if (!disks_[disk].alive) return;
  orders_.removals[disk].push_back(chunk);
  at_work_.insert(chunk.id);
}

void ReplicaManager::collect(const ChunkName& chunk, DiskId disk) {
  ++(catalog_.rolled_back ? tally_.spared : tally_.collected);
  if (!catalog_.rolled_back) remove(chunk, disk);
}

void ReplicaManager::report(DiskId disk, std::span<const ChunkName> held) {
  const bool again = disks_[disk].chunks > 0;
  if (again) {
    for (auto& [id, chunk] : catalog_.chunks) drop_place(id, chunk, disk);
  }
  for (const ChunkName& replica : held) {
    const auto found = catalog_.chunks.find(replica.id);
    if (found == catalog_.chunks.end()) {
      if (replica.id >> epoch_shift != epoch_) collect(replica, disk);
      continue;
    }
    add_place(found->second, disk);
    // A later version was made from this one, by an append that was never acknowledged.
    if (replica.version >= found->second.version) continue;
    ++tally_.stale;
    damaged_.emplace(replica.id, disk);
  }
  if (again) survey();
}

void ReplicaManager::set_alive(DiskId disk, bool alive) {
  if (std::exchange(disks_[disk].alive, alive) != alive) survey();
}

std::uint64_t ReplicaManager::load_of(DiskId disk) const {
  const DiskState& state = disks_[disk];
  return state.used - std::min(state.used, state.leaving) + state.promised;
}

bool ReplicaManager::has_room(DiskId disk, std::uint32_t size) const {
  const DiskState& state = disks_[disk];
  return state.alive && state.writable && state.free / 2 >= size;
}

std::size_t ReplicaManager::attainable(std::size_t wanted) const {
  std::size_t count = 0;
  for (auto disk = disks_.begin(); disk != disks_.end() && count < wanted; ++disk)
    count += disk->alive ? 1U : 0U;
  return count;
}

std::vector<DiskId> ReplicaManager::place(std::size_t count, std::uint32_t size,
                                          Preference preferred, std::span<const DiskId> taken) {
  // Starting at another each time, so that equal disks do not always pair up.
  std::vector<DiskId> chosen;
  ++turn_;
  for (std::size_t step = 0; step < disks_.size(); ++step) {
    const auto disk = static_cast<DiskId>((turn_ + step) % disks_.size());
    if (has_room(disk, size) && std::ranges::count(taken, disk) == 0) chosen.push_back(disk);
  }
  if (chosen.empty()) return chosen;
  std::ranges::stable_sort(chosen, {}, [&](DiskId disk) { return load_of(disk); });
  const std::uint64_t usual = load_of(chosen[chosen.size() / 2]);
  std::stable_partition(chosen.begin(), chosen.end(), [&](DiskId disk) {
    return std::ranges::count(preferred.disks, disk) != 0 &&
           load_of(disk) <= usual + usual / 10 + preferred.slack;
  });
  chosen.resize(std::min(count, chosen.size()));
  for (const DiskId disk : chosen) disks_[disk].promised += size;
  return chosen;
}

void ReplicaManager::keep_promise(std::span<const DiskId> disks, std::uint32_t size) {
  for (const DiskId disk : disks)
    disks_[disk].promised -= std::min<std::uint64_t>(size, disks_[disk].promised);
}

void ReplicaManager::written(ChunkId id, std::span<const DiskId> disks,
                             std::uint32_t length_before) {
  Chunk& chunk = catalog_.chunks.at(id);
  const Chunk before = chunk;
  for (const DiskId disk : before.disks()) {
    disks_[disk].used += chunk.length - length_before;
    if (std::ranges::count(disks, disk) != 0) continue;
    drop_place(id, chunk, disk);
    remove({id, chunk.version}, disk);
  }
  for (const DiskId disk : disks) add_place(chunk, disk);
  look_at(id);
}

void ReplicaManager::freed(const Catalog::Freed& chunks) {
  for (auto [id, chunk] : chunks) {
    while (chunk.count > 0) {
      collect({id, chunk.version}, chunk.places[0]);
      drop_place(id, chunk, chunk.places[0]);
    }
  }
}

void ReplicaManager::discard(const ChunkRef& chunk) {
  keep_promise(chunk.disks, chunk.length);
  for (const DiskId disk : chunk.disks) remove(chunk, disk);
}

void ReplicaManager::found_bad(ChunkId id, DiskId disk, bool absent) {
  const auto found = catalog_.chunks.find(id);
  if (found == catalog_.chunks.end() || std::ranges::count(found->second.disks(), disk) == 0)
    return;
  if (absent) {
    drop_place(id, found->second, disk);
  } else if (damaged_.emplace(id, disk).second) {
    ++tally_.damaged;
  }
  look_at(id);
}

ChunkRef ReplicaManager::locate(ChunkId id) const {
  const Chunk& chunk = catalog_.chunks.at(id);
  ChunkRef located{{id, chunk.version}, chunk.length};
  std::ranges::copy_if(chunk.disks(), std::back_inserter(located.disks),
                       [&](DiskId disk) { return disks_[disk].alive; });
  std::stable_partition(located.disks.begin(), located.disks.end(),
                        [&](DiskId disk) { return !is_damaged(id, disk); });
  return located;
}

std::size_t ReplicaManager::good_replicas(ChunkId id) const {
  return static_cast<std::size_t>(std::ranges::count_if(
      catalog_.chunks.at(id).disks(),
      [&](DiskId disk) { return disks_[disk].alive && !is_damaged(id, disk); }));
}

bool ReplicaManager::is_settled(ChunkId id) const {
  const Chunk& chunk = catalog_.chunks.at(id);
  const std::size_t good = good_replicas(id);
  const auto present =
      std::ranges::count_if(chunk.disks(), [&](DiskId disk) { return disks_[disk].alive; });
  return good == attainable(chunk.wanted) && good == static_cast<std::size_t>(present) &&
         !at_work_.contains(id);
}

void ReplicaManager::look_at(ChunkId id) {
  if (catalog_.chunks.contains(id) && !is_settled(id)) {
    needy_.at(std::min<std::size_t>(good_replicas(id), most_replicas)).push_back(id);
  }
}

void ReplicaManager::survey() {
  balanced_ = !balancing_;
  hopeless_.clear();
  for (auto& queue : needy_) queue.clear();
  for (const auto& [id, chunk] : catalog_.chunks) look_at(id);
}

void ReplicaManager::set_balancing(bool balancing) {
  balancing_ = balancing;
  balanced_ = !balancing;
}

ReplicaManager::Orders ReplicaManager::advance() {
  // A chunk that waits for a busy disk keeps the less endangered waiting.
  for (auto& queue : needy_) {
    for (; !queue.empty(); queue.pop_front()) {
      if (!mend(queue.front())) return std::exchange(orders_, {});
    }
  }
  if (balancing_) balance();
  return std::exchange(orders_, {});
}

// False if it has to wait for a disk.
bool ReplicaManager::mend(ChunkId id) {
  const auto found = catalog_.chunks.find(id);
  if (found == catalog_.chunks.end() || at_work_.contains(id) || hopeless_.contains(id))
    return true;
  Chunk& chunk = found->second;
  if (good_replicas(id) >= attainable(chunk.wanted)) {
    trim(id, chunk);
    return true;
  }
  if (locate(id).disks.empty()) return true;
  // A damaged replica is best replaced where it is.
  const auto cost = [&](DiskId disk) { return std::pair(!is_damaged(id, disk), load_of(disk)); };
  bool wait = false;
  DiskId best = no_disk;
  for (DiskId disk = 0; disk < disk_count(disks_); ++disk) {
    const bool holds = std::ranges::count(chunk.disks(), disk) != 0;
    if (!has_room(disk, chunk.length) ||
        (holds ? !is_damaged(id, disk) : chunk.count == chunk.places.size()))
      continue;
    wait = true;
    if (disks_[disk].copies < most_copies_to_a_disk && (best == no_disk || cost(disk) < cost(best)))
      best = disk;
  }
  if (best == no_disk) return !wait;
  start_copy(id, best, no_disk);
  return true;
}

// Only once it has enough good replicas: a damaged one may hold the only good copy of some block.
void ReplicaManager::trim(ChunkId id, Chunk& chunk) {
  std::vector<DiskId> disks = locate(id).disks;
  const std::size_t good = good_replicas(id);
  if (good == 0 || keeps_all_) return;
  std::sort(disks.begin(), disks.begin() + static_cast<std::ptrdiff_t>(good),
            [&](DiskId left, DiskId right) { return load_of(left) < load_of(right); });
  for (std::size_t index = std::min<std::size_t>(good, chunk.wanted); index < disks.size();
       ++index) {
    drop_place(id, chunk, disks[index]);
    remove({id, chunk.version}, disks[index]);
  }
}

void ReplicaManager::start_copy(ChunkId id, DiskId to, DiskId instead_of) {
  const Copy& copy = orders_.copies.emplace_back(Copy{locate(id), to, instead_of});
  at_work_.insert(id);
  ++disks_[to].copies;
  disks_[to].promised += copy.chunk.length;
  if (instead_of != no_disk) disks_[instead_of].leaving += copy.chunk.length;
}

void ReplicaManager::balance() {
  while (!balanced_) {
    DiskId fullest = no_disk;
    DiskId emptiest = no_disk;
    for (DiskId disk = 0; disk < disk_count(disks_); ++disk) {
      if (disks_[disk].alive && (fullest == no_disk || load_of(disk) > load_of(fullest)))
        fullest = disk;
      if (has_room(disk, catalog_.config.chunk_size) &&
          (emptiest == no_disk || load_of(disk) < load_of(emptiest)))
        emptiest = disk;
    }
    const std::uint64_t gap = emptiest == no_disk ? 0 : load_of(fullest) - load_of(emptiest);
    balanced_ = keeps_all_ || gap == 0 || gap <= load_of(fullest) / 5;
    if (balanced_ || disks_[emptiest].copies >= most_copies_to_a_disk) return;

    const auto fits = [&](ChunkId id) {
      const auto found = catalog_.chunks.find(id);
      if (found == catalog_.chunks.end()) return false;
      const Chunk& chunk = found->second;
      return chunk.length <= gap / 2 && std::ranges::count(chunk.disks(), fullest) != 0 &&
             std::ranges::count(chunk.disks(), emptiest) == 0 && is_settled(id) &&
             !hopeless_.contains(id);
    };
    if (std::ranges::none_of(movable_, fits)) {
      movable_.clear();
      for (const auto& [id, chunk] : catalog_.chunks) {
        if (fits(id)) movable_.push_back(id);
        if (movable_.size() == moves_in_a_round) break;
      }
    }
    const auto chosen = std::ranges::find_if(movable_, fits);
    balanced_ = chosen == movable_.end();
    if (!balanced_) start_copy(*chosen, emptiest, fullest);
  }
}

void ReplicaManager::end_work(ChunkId id) {
  at_work_.erase(at_work_.find(id));
  look_at(id);
}

void ReplicaManager::copied(const Copy& copy, Copied outcome) {
  const ChunkId id = copy.chunk.id;
  --disks_[copy.to].copies;
  keep_promise({&copy.to, 1}, copy.chunk.length);
  if (copy.instead_of != no_disk) disks_[copy.instead_of].leaving -= copy.chunk.length;
  balanced_ = !balancing_;
  const auto found = catalog_.chunks.find(id);
  if (found == catalog_.chunks.end()) {
    if (outcome != Copied::failed) remove(copy.chunk, copy.to);
  } else if (outcome == Copied::no_source) {
    if (locate(id).disks == copy.chunk.disks) hopeless_.insert(id);
  } else if (outcome == Copied::done) {
    Chunk& chunk = found->second;
    add_place(chunk, copy.to);
    damaged_.erase({id, copy.to});
    ++(copy.instead_of == no_disk ? tally_.copied : tally_.moved);
    if (copy.instead_of != no_disk && good_replicas(id) > chunk.wanted) {
      drop_place(id, chunk, copy.instead_of);
      remove(copy.chunk, copy.instead_of);
    }
  }
  end_work(id);
}

void ReplicaManager::removed(std::span<const ChunkName> chunks) {
  for (const ChunkName& chunk : chunks) end_work(chunk.id);
  balanced_ = !balancing_;
}

bool ReplicaManager::idle() const {
  return at_work_.empty() && balanced_ &&
         std::ranges::all_of(needy_, [](auto& queue) { return queue.empty(); });
}

}  // namespace mr::detail::chunks
