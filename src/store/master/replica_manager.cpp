// What is known of the replicas. The orders that follow from it are in care_orders.cpp.
#include "store/master/replica_manager.hpp"

#include <algorithm>

namespace mr::detail::chunks {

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

}  // namespace mr::detail::chunks
