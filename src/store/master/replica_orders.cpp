// Which replicas are copied and removed, and in what order.
#include <algorithm>

#include "store/master/replica_manager.hpp"

namespace mr::detail::chunks {
namespace {

constexpr unsigned most_copies_to_a_disk = 2;
constexpr std::size_t moves_in_a_round = 1024;

}  // namespace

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
  if (outcome == Copied::target_failed) {
    set_writable(copy.to, false);
  } else if (found == catalog_.chunks.end()) {
    remove(copy.chunk, copy.to);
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
