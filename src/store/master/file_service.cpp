#include "store/master/file_service.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "store/paths.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::size_t chunks_in_an_answer = 128;

}  // namespace

Entry FileService::with_wholeness(Entry entry) {
  entry.whole =
      entry.directory || std::ranges::all_of(catalog_.file(entry.path).chunks, [&](ChunkId id) {
        return !replicas_.locate(id).disks.empty();
      });
  return entry;
}

std::optional<Entry> FileService::serve(const of_master::Find& find) {
  const auto entry = catalog_.find(find.path);
  return entry ? std::optional(with_wholeness(*entry)) : std::nullopt;
}

std::vector<Entry> FileService::serve(const of_master::List& list) {
  auto entries = catalog_.list(list.path, list.recursive);
  for (Entry& entry : entries) entry = with_wholeness(std::move(entry));
  return entries;
}

std::vector<Located> FileService::serve(const of_master::Locate& locate) {
  std::vector<Located> answer;
  const auto add = [&](const std::string& path, const FileRecord& file, std::uint64_t index) {
    Located& located = answer.emplace_back(
        Located{catalog_.entry_of(path, file), file.chunks.empty() ? 0 : file.chunks[0], index});
    for (; index < file.chunks.size() && located.chunks.size() < chunks_in_an_answer; ++index) {
      located.chunks.push_back(replicas_.locate(file.chunks[index]));
    }
  };
  const FileRecord& file = catalog_.file(locate.path);
  add(locate.path, file, locate.index / chunks_in_an_answer * chunks_in_an_answer);
  for (auto next = catalog_.files.upper_bound(locate.path);
       file.chunks.size() <= 1 && next != catalog_.files.end() && next->second.chunks.size() <= 1 &&
       answer.size() < chunks_in_an_answer;
       ++next) {
    add(next->first, next->second, 0);
  }
  return answer;
}

std::vector<DiskId> FileService::place(std::uint32_t replicas, std::uint32_t size,
                                       ReplicaManager::Preference preferred,
                                       std::span<const DiskId> taken) {
  if (replicas == 0) replicas = layout_.config.replicas;
  if (replicas > most_replicas)
    refuse(fmt::format("a file can have at most {} replicas", most_replicas));
  auto disks = replicas_.place(replicas - taken.size(), size, preferred, taken);
  const std::size_t count = disks.size() + taken.size();
  if (count > 0 && count < replicas && !std::exchange(told_of_few_disks_, true)) {
    notice_(
        fmt::format("keeping {} in place of {}, since no more nodes of this launch can take chunks",
                    counted(static_cast<std::int64_t>(count), "replica"), replicas));
  }
  return disks;
}

ChunkRef FileService::serve(const of_master::Allocate& allocate) {
  const ChunkRef& chunk = allocate.chunk;
  disks_.follow_membership();
  // Neighbours stay together for up to a chunk, so that one map task can read them all locally.
  const auto preferred =
      allocate.neighbours.empty()
          ? ReplicaManager::Preference{{&allocate.own, 1}, chunk.length}
          : ReplicaManager::Preference{allocate.neighbours, layout_.config.chunk_size};
  ChunkRef more{{chunk.id != 0 ? chunk.id : journal_.new_number()},
                chunk.length,
                place(allocate.replicas, chunk.length, preferred, chunk.disks)};
  if (const auto [known, is_new] = being_written_.emplace(more.id, more); !is_new)
    known->second.disks.insert(known->second.disks.end(), more.disks.begin(), more.disks.end());
  return more;
}

void FileService::end_leases_below(const std::string& path) {
  leases_.erase(path);
  leases_.erase(leases_.lower_bound(path + '/'), leases_.lower_bound(path + '0'));
}

void FileService::serve(const of_master::Create& create) {
  op::Create operation{
      create.path, create.modified_ns,
      static_cast<std::uint8_t>(create.replicas != 0 ? create.replicas : layout_.config.replicas)};
  for (const ChunkRef& chunk : create.chunks) {
    if (!being_written_.contains(chunk.id))
      throw ServiceError(Fault::unreachable, "the store has been closed");
    operation.chunks.emplace_back(chunk.id, chunk.length);
  }
  replicas_.freed(journal_.apply(std::move(operation)));
  end_leases_below(create.path);
  for (const ChunkRef& chunk : create.chunks) {
    replicas_.keep_promise(being_written_.extract(chunk.id).mapped().disks, chunk.length);
    replicas_.written(chunk.id, chunk.disks, 0);
    disks_.verify_if_erased(chunk);
  }
}

void FileService::serve(const of_master::Change& change) {
  replicas_.freed(journal_.apply(change.operation));
  std::visit(
      [&](const auto& each) {
        if constexpr (requires { each.path; }) end_leases_below(each.path);
        if constexpr (requires { each.from; }) end_leases_below(each.from);
      },
      change.operation);
}

AppendLease FileService::serve(const of_master::OpenAppend& open) {
  const auto held = leases_.find(open.path);
  if (held != leases_.end() && held->second.chunk.version != open.ended) return held->second;
  // Its chunk is full, or else a frozen rank may be in the middle of a write to it.
  const bool needs_new_chunk = held != leases_.end() && !open.same_chunk;
  disks_.follow_membership();
  if (!catalog_.find(open.path)) {
    journal_.apply(
        op::Create{open.path, now_ns(), static_cast<std::uint8_t>(layout_.config.replicas), true});
  }
  const FileRecord& file = catalog_.file(open.path);
  if (!file.appended)
    refuse(quote(store_name(open.path)) + " was written whole, and takes no records");

  // A last chunk that lacks a replica is padded and left to be copied, so appends never wait for
  // that.
  AppendLease lease{open.path, file.chunks.size(), {0, journal_.new_number()}};
  std::vector<DiskId> disks;
  // After a rollback it may hold records that the metadata has forgotten.
  if (!needs_new_chunk && !catalog_.rolled_back && !file.chunks.empty() &&
      replicas_.is_settled(file.chunks.back())) {
    const ChunkRef last = replicas_.locate(file.chunks.back());
    lease = {open.path, lease.index - 1, {last.id, lease.chunk.version}, last.version, last.length};
    disks = last.disks;
  }
  if (disks.empty() ||
      std::ranges::any_of(disks, [&](DiskId disk) { return !replicas_.disks()[disk].writable; })) {
    lease = {open.path, file.chunks.size(), {journal_.new_number(), lease.chunk.version}};
    disks = place(file.replicas, layout_.config.chunk_size, {}, {});
    replicas_.keep_promise(disks, layout_.config.chunk_size);
    if (disks.empty()) throw ServiceError(Fault::failed, "no node can take a chunk");
  }
  for (const DiskId disk : disks) lease.ranks.push_back(disks_.rank_for(disk));
  std::stable_partition(lease.ranks.begin(), lease.ranks.end(),
                        [](Rank rank) { return rank != 0; });
  return leases_[open.path] = lease;
}

void FileService::serve(const of_master::Appended& appended) {
  const auto held = leases_.find(appended.path);
  if (held == leases_.end() || held->second.chunk.version != appended.lease) {
    throw ServiceError(Fault::failed, "its lease has ended");
  }
  const AppendLease& lease = held->second;
  const auto known = catalog_.chunks.find(lease.chunk.id);
  const std::uint32_t before = known == catalog_.chunks.end() ? 0 : known->second.length;
  journal_.apply(op::Grow{lease.path, now_ns(), lease.chunk, appended.length});
  std::vector<DiskId> disks;
  disks.reserve(lease.ranks.size());
  for (const Rank rank : lease.ranks) disks.push_back(layout_.disk_of_rank[rank]);
  replicas_.written(lease.chunk.id, disks, before);
}

std::vector<std::vector<ChunkRef>> FileService::serve(const of_master::ListReplicas& /*list*/) {
  std::vector<std::vector<ChunkRef>> held(layout_.ranks_of_disk.size());
  for (const auto& [id, chunk] : catalog_.chunks) {
    for (const DiskId disk : chunk.disks())
      held[disk].push_back({{id, chunk.version}, chunk.length});
  }
  return held;
}

void FileService::end_leases_on(const std::set<ChunkId>& chunks) {
  if (chunks.empty()) return;
  std::erase_if(leases_, [&](const auto& entry) { return chunks.contains(entry.second.chunk.id); });
}

void FileService::end_writes() {
  leases_.clear();
  for (const auto& [id, chunk] : std::exchange(being_written_, {})) replicas_.discard(chunk);
}

std::uint64_t FileService::written_below() {
  std::uint64_t least =
      being_written_.empty() ? journal_.new_number() : being_written_.begin()->first;
  for (const auto& [path, lease] : leases_) least = std::min(least, lease.chunk.version);
  return least;
}

}  // namespace mr::detail::chunks
