#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/fs/volume.hpp"
#include "base/text.hpp"
#include "store/master/store_master.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::size_t chunks_in_an_answer = 128;

}  // namespace

void StoreMaster::take(Rank from, const of_master::Join& join, Respond then) {
  // One that was taken for dead at the start is a client with no disk.
  if (phase_ == Phase::serve) return answer(std::move(then), {{}, to_bytes(layout_)});
  joining_[from] = {join, std::move(then)};
}

void StoreMaster::take(Rank /*from*/, const of_master::Settle& /*settle*/, Respond then) {
  balancing_ = true;
  replicas_->set_balancing(true);
  replicas_->survey();
  settling_.push_back(std::move(then));
}

void StoreMaster::take(Rank from, const of_master::Barrier& /*barrier*/, Respond then) {
  at_barrier_.emplace(from, std::move(then));
}

void StoreMaster::take(Rank from, const of_master::Leave& leave, Respond then) {
  if (!farewell_.failure) farewell_.failure = leave.failure;
  farewell_.hurry |= leave.hurry;
  leaving_[from] = std::move(then);
}

Entry StoreMaster::with_wholeness(Entry entry) {
  entry.whole =
      entry.directory || std::ranges::all_of(catalog().file(entry.path).chunks, [&](ChunkId id) {
        return !replicas_->locate(id).disks.empty();
      });
  return entry;
}

std::optional<Entry> StoreMaster::serve(const of_master::Find& find) {
  const auto entry = catalog().find(find.path);
  return entry ? std::optional(with_wholeness(*entry)) : std::nullopt;
}

std::vector<Entry> StoreMaster::serve(const of_master::List& list) {
  auto entries = catalog().list(list.path, list.recursive);
  for (Entry& entry : entries) entry = with_wholeness(std::move(entry));
  return entries;
}

std::vector<Located> StoreMaster::serve(const of_master::Locate& locate) {
  std::vector<Located> answer;
  const auto add = [&](const std::string& path, const FileRecord& file, std::uint64_t index) {
    Located& located = answer.emplace_back(
        Located{catalog().entry_of(path, file), file.chunks.empty() ? 0 : file.chunks[0], index});
    for (; index < file.chunks.size() && located.chunks.size() < chunks_in_an_answer; ++index) {
      located.chunks.push_back(replicas_->locate(file.chunks[index]));
    }
  };
  const FileRecord& file = catalog().file(locate.path);
  add(locate.path, file, locate.index / chunks_in_an_answer * chunks_in_an_answer);
  for (auto next = catalog().files.upper_bound(locate.path);
       file.chunks.size() <= 1 && next != catalog().files.end() &&
       next->second.chunks.size() <= 1 && answer.size() < chunks_in_an_answer;
       ++next) {
    add(next->first, next->second, 0);
  }
  return answer;
}

std::vector<DiskId> StoreMaster::place(std::uint32_t replicas, std::uint32_t size,
                                       ReplicaManager::Preference preferred,
                                       std::span<const DiskId> taken) {
  if (replicas == 0) replicas = layout_.config.replicas;
  if (replicas > most_replicas)
    refuse(fmt::format("a file can have at most {} replicas", most_replicas));
  auto disks = replicas_->place(replicas - taken.size(), size, preferred, taken);
  const std::size_t count = disks.size() + taken.size();
  if (count > 0 && count < replicas && !std::exchange(told_of_few_disks_, true)) {
    options_.notice(
        fmt::format("keeping {} in place of {}, since no more nodes of this launch can take chunks",
                    counted(static_cast<std::int64_t>(count), "replica"), replicas));
  }
  return disks;
}

ChunkRef StoreMaster::serve(const of_master::Allocate& allocate) {
  const ChunkRef& chunk = allocate.chunk;
  note_who_lives();
  // Neighbours stay together for up to a chunk, so that one map task can read them all locally.
  const auto preferred =
      allocate.neighbours.empty()
          ? ReplicaManager::Preference{{&allocate.own, 1}, chunk.length}
          : ReplicaManager::Preference{allocate.neighbours, layout_.config.chunk_size};
  ChunkRef more{{chunk.id != 0 ? chunk.id : journal_->new_number()},
                chunk.length,
                place(allocate.replicas, chunk.length, preferred, chunk.disks)};
  if (const auto [known, is_new] = being_written_.emplace(more.id, more); !is_new)
    known->second.disks.insert(known->second.disks.end(), more.disks.begin(), more.disks.end());
  return more;
}

void StoreMaster::end_leases_below(const std::string& path) {
  leases_.erase(path);
  leases_.erase(leases_.lower_bound(path + '/'), leases_.lower_bound(path + '0'));
}

Nothing StoreMaster::serve(const of_master::Create& create) {
  op::Create operation{
      create.path, create.modified_ns,
      static_cast<std::uint8_t>(create.replicas != 0 ? create.replicas : layout_.config.replicas)};
  for (const ChunkRef& chunk : create.chunks) {
    if (!being_written_.contains(chunk.id))
      throw StoreError(Fault::unreachable, "the store has been closed");
    operation.chunks.emplace_back(chunk.id, chunk.length);
  }
  replicas_->freed(journal_->apply(std::move(operation)));
  end_leases_below(create.path);
  for (const ChunkRef& chunk : create.chunks) {
    replicas_->keep_promise(being_written_.extract(chunk.id).mapped().disks, chunk.length);
    replicas_->written(chunk.id, chunk.disks, 0);
    for (const DiskId disk : chunk.disks) {
      if (chunk.id < disk_notes_[disk].erased_before)
        ask(disk, TransferRequest(errand::Verify{{chunk}}), [](const Reply&) {});
    }
  }
  return {};
}

Nothing StoreMaster::serve(const of_master::Change& change) {
  replicas_->freed(journal_->apply(change.operation));
  std::visit(
      [&](const auto& each) {
        if constexpr (requires { each.path; }) end_leases_below(each.path);
        if constexpr (requires { each.from; }) end_leases_below(each.from);
      },
      change.operation);
  return {};
}

Nothing StoreMaster::serve(const of_master::ReportBadReplica& complaint) {
  if (complaint.fault == Fault::hung) {
    note_hung(complaint.disk, complaint.server, complaint.message);
  } else if (complaint.chunk == 0) {
    note_failed_write(complaint.disk);
  } else {
    replicas_->found_bad(complaint.chunk, complaint.disk, complaint.fault == Fault::absent);
  }
  return {};
}

AppendLease StoreMaster::serve(const of_master::OpenAppend& open) {
  const auto held = leases_.find(open.path);
  if (held != leases_.end() && held->second.chunk.version != open.ended) return held->second;
  // Its chunk is full, or else a frozen rank may be in the middle of a write to it.
  const bool needs_new_chunk = held != leases_.end();
  note_who_lives();
  if (!catalog().find(open.path)) {
    journal_->apply(
        op::Create{open.path, now_ns(), static_cast<std::uint8_t>(layout_.config.replicas), true});
  }
  const FileRecord& file = catalog().file(open.path);
  if (!file.appended)
    refuse(quote(store_name(open.path)) + " was written whole, and takes no records");

  // A last chunk that lacks a replica is padded and left to be copied, so appends never wait for
  // that.
  AppendLease lease{open.path, file.chunks.size(), {0, journal_->new_number()}};
  std::vector<DiskId> disks;
  // After a rollback it may hold records that the metadata has forgotten.
  if (!needs_new_chunk && !catalog().rolled_back && !file.chunks.empty() &&
      replicas_->is_settled(file.chunks.back())) {
    const ChunkRef last = replicas_->locate(file.chunks.back());
    lease = {open.path, lease.index - 1, {last.id, lease.chunk.version}, last.version, last.length};
    disks = last.disks;
  }
  if (disks.empty() ||
      std::ranges::any_of(disks, [&](DiskId disk) { return !replicas_->disks()[disk].writable; })) {
    lease = {open.path, file.chunks.size(), {journal_->new_number(), lease.chunk.version}};
    disks = place(file.replicas, layout_.config.chunk_size, {}, {});
    replicas_->keep_promise(disks, layout_.config.chunk_size);
    if (disks.empty()) throw StoreError(Fault::failed, "no node can take a chunk");
  }
  for (const DiskId disk : disks) lease.ranks.push_back(rank_for(disk));
  std::stable_partition(lease.ranks.begin(), lease.ranks.end(),
                        [](Rank rank) { return rank != 0; });
  return leases_[open.path] = lease;
}

Nothing StoreMaster::serve(const of_master::Appended& appended) {
  const auto held = leases_.find(appended.path);
  if (held == leases_.end() || held->second.chunk.version != appended.lease) {
    throw StoreError(Fault::failed, "its lease has ended");
  }
  const AppendLease& lease = held->second;
  const auto known = catalog().chunks.find(lease.chunk.id);
  const std::uint32_t before = known == catalog().chunks.end() ? 0 : known->second.length;
  journal_->apply(op::Grow{lease.path, now_ns(), lease.chunk, appended.length});
  std::vector<DiskId> disks;
  disks.reserve(lease.ranks.size());
  for (const Rank rank : lease.ranks) disks.push_back(layout_.disk_of_rank[rank]);
  replicas_->written(lease.chunk.id, disks, before);
  return {};
}

std::vector<ChunkRef> StoreMaster::serve(const of_master::Holdings& holdings) {
  std::vector<ChunkRef> held;
  for (const auto& [id, chunk] : catalog().chunks) {
    if (std::ranges::count(chunk.disks(), holdings.disk) != 0)
      held.push_back({{id, chunk.version}, chunk.length});
  }
  return held;
}

}  // namespace mr::detail::chunks
