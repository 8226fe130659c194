// The master's dealings with the disks.
#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/fs/volume.hpp"
#include "base/text.hpp"
#include "store/master/inventory.hpp"
#include "store/master/store_master.hpp"

namespace mr::detail::chunks {

// Rank 0 serves only a disk that no other rank can. Only the rank that saw a disk hang can tell
// when it answers again.
Rank StoreMaster::rank_for(DiskId disk) const {
  if (disk < disk_notes_.size() && disk_notes_[disk].hung_at) return *disk_notes_[disk].hung_at;
  const auto& ranks = ranks_of_disk_[disk];
  const auto living =
      std::ranges::find_if(ranks, [&](Rank rank) { return rank != 0 && !board_.is_lost(rank); });
  return living == ranks.end() ? ranks.front() : *living;
}

void StoreMaster::ask(DiskId disk, Request request, std::function<void(const Reply&)> then) {
  const Rank server = rank_for(disk);
  board_.call(server, std::move(request), nullptr,
              [this, disk, server, then = std::move(then)](Reply reply) {
                on_thread([this, disk, server, then, reply = std::move(reply)] {
                  if (failure_ || phase_ != Phase::serve) return;
                  if (reply.fault == Fault::hung) note_hung(disk, server, reply.answer);
                  then(reply);
                });
              });
}

void StoreMaster::note_who_lives() {
  const std::vector<Rank> lost = board_.lost();
  if (std::exchange(lost_, lost) == lost) return;
  for (DiskId disk = 0; disk < disk_count(ranks_of_disk_); ++disk)
    replicas_->set_alive(disk, !disk_notes_[disk].hung_at && !board_.is_lost(rank_for(disk)));
}

void StoreMaster::note_hung(DiskId disk, Rank server, const std::string& message) {
  if (disk_notes_[disk].hung_at) return;
  disk_notes_[disk].hung_at = server;
  replicas_->set_alive(disk, false);
  options_.notice(message + "; going on without it");
}

void StoreMaster::note_failed_write(DiskId disk) {
  replicas_->set_writable(disk, false);
  disk_notes_[disk].failed_at = steady_seconds();
}

void StoreMaster::visit_disks() {
  for (DiskId disk = 0; disk < disk_count(ranks_of_disk_); ++disk) {
    if (board_.is_lost(rank_for(disk)) || !being_visited_.insert(disk).second) continue;
    ask(disk, DiskRequest(of_disk::DiskHeartbeat{journal_->mark()}),
        [this, disk](const Reply& reply) { on_visited(disk, reply); });
  }
}

void StoreMaster::on_visited(DiskId disk, const Reply& reply) {
  constexpr double rest_after_failure = 5;
  DiskNotes& notes = disk_notes_[disk];
  if (!reply.fault) {
    const auto visited = reply.as<of_disk::DiskReport>();
    const std::string& node = layout_.node_of_rank[rank_for(disk)];
    replicas_->set_free(disk, visited.free);
    if (!visited.mark && notes.reported) {
      options_.notice("the chunks on " + node + " have been erased");
      notes = {0, false, notes.hung_at, journal_->new_number()};
    }
    // Repairs that are waited for would never end on a disk that fails again and again.
    const bool tries_again = !closing_since_ && settling_.empty();
    if (tries_again && steady_seconds() - notes.failed_at > rest_after_failure)
      replicas_->set_writable(disk, true);
    if (tries_again && notes.hung_at && visited.recovered) {
      notes.hung_at.reset();
      replicas_->set_alive(disk, true);
      options_.notice("the disk of " + node + " answers again");
    }
  }
  if (notes.reported || notes.hung_at) {
    being_visited_.erase(disk);
    return;
  }
  ask(disk, DiskRequest(of_disk::Report{}), [this, disk](const Reply& report) {
    being_visited_.erase(disk);
    disk_notes_[disk].reported = !report.fault;
    if (!report.fault) replicas_->report(disk, report.as<std::vector<ChunkName>>());
  });
}

void StoreMaster::carry_out_care() {
  ReplicaManager::Orders orders = replicas_->advance();
  if (!orders.removals.empty()) journal_->require_owner();
  std::set<ChunkId> changing;
  for (const ReplicaManager::Copy& copy : orders.copies) {
    changing.insert(copy.chunk.id);
    ask(copy.to, TransferRequest(errand::Copy{copy.chunk}), [this, copy](const Reply& reply) {
      note_who_lives();
      const bool interrupted = reply.fault == Fault::unreachable || reply.fault == Fault::hung;
      if (reply.fault && !interrupted) note_failed_write(copy.to);
      replicas_->copied(copy, !reply.fault  ? reply.as<ReplicaManager::Copied>()
                              : interrupted ? ReplicaManager::Copied::interrupted
                                            : ReplicaManager::Copied::target_failed);
    });
  }
  for (const auto& [disk, chunks] : orders.removals) {
    for (const ChunkName& chunk : chunks) changing.insert(chunk.id);
    ++removals_;
    ask(disk, DiskRequest(of_disk::Remove{chunks}), [this, gone = chunks](const Reply& /*reply*/) {
      --removals_;
      replicas_->removed(gone);
    });
  }
  // A chunk stands still while its replicas change.
  if (!changing.empty())
    std::erase_if(leases_,
                  [&](const auto& entry) { return changing.contains(entry.second.chunk.id); });
  if (settling_.empty() || !replicas_->idle()) return;
  checked_ = true;
  for (auto& then : std::exchange(settling_, {})) answer(std::move(then), {{}, to_bytes(health())});
}

Health StoreMaster::health() const {
  Health health{.tally = replicas_->tally()};
  for (const auto& [path, file] : catalog().files) {
    if (is_staged(path)) continue;
    ++health.files;
    health.chunks += file.chunks.size();
    const std::uint64_t lost_before = health.lost_chunks;
    for (const ChunkId id : file.chunks) {
      const std::size_t good = replicas_->good_replicas(id);
      health.lost_chunks += good == 0 ? 1U : 0U;
      health.short_of_replicas += good < file.replicas ? 1U : 0U;
    }
    if (health.lost_chunks != lost_before) health.lost.push_back(store_name(path));
  }
  return health;
}

void StoreMaster::tell_of_replicas() const {
  const Health found = health();
  const auto count_of = [](auto count, const char* noun) {
    return counted(static_cast<std::int64_t>(count), noun);
  };
  if (found.tally.copied > 0)
    options_.notice("restored " + count_of(found.tally.copied, "replica"));
  if (const std::uint64_t endangered = found.short_of_replicas - found.lost_chunks) {
    const auto alive =
        std::ranges::count(replicas_->disks(), true, &ReplicaManager::DiskState::alive);
    options_.notice(
        fmt::format("still short of replicas: {} of {}, since {}", count_of(endangered, "chunk"),
                    format_count(static_cast<std::int64_t>(found.chunks)),
                    !replicas_->idle()
                        ? "the launch had to end; run mrapp fs check"
                        : fmt::format("no more fit on this launch's {}; run mrapp fs check on more "
                                      "nodes, or free some space",
                                      count_of(alive, "node"))));
  }
  if (!found.lost.empty()) {
    options_.notice(fmt::format(
        "lost, or on nodes outside this launch: {} of the store, such as {}; mrapp fs check lists "
        "them",
        count_of(found.lost.size(), "file"), quote(found.lost[0])));
  }
}

void StoreMaster::write_inventory() {
  wrote_inventory_ = true;
  Inventory inventory{journal_->new_number()};
  if (!being_written_.empty()) inventory.known_below = being_written_.begin()->first;
  for (const auto& [path, lease] : closing_since_ ? decltype(leases_){} : leases_)
    inventory.known_below = std::min(inventory.known_below, lease.chunk.version);
  for (DiskId disk = 0; disk < disk_count(ranks_of_disk_); ++disk) {
    const ReplicaManager::DiskState& state = replicas_->disks()[disk];
    std::set<std::string> names;
    for (const Rank rank : ranks_of_disk_[disk]) names.insert(layout_.node_of_rank[rank]);
    inventory.nodes.push_back(
        {{names.begin(), names.end()}, state.alive, now_ns(), state.used, state.free});
  }
  for (const auto& [id, chunk] : catalog().chunks) {
    for (const DiskId disk : chunk.disks()) {
      if (!replicas_->is_damaged(id, disk))
        inventory.nodes[disk].replicas.push_back(number_of(id, chunk));
    }
  }
  // A disk that has not reported is absent.
  for (DiskId disk = disk_count(ranks_of_disk_); disk-- > 0;) {
    if (!disk_notes_[disk].reported) inventory.nodes.erase(inventory.nodes.begin() + disk);
  }
  const std::string& store = journal_->directory();
  try {
    // A check takes its nodes for the whole store.
    if (!checked_) inventory.keep_absent_nodes(load_inventory(store), earlier_names_, catalog());
    journal_->put(inventory_path(store), to_file(inventory));
  } catch (const IoError& error) {
    options_.notice(error.what());
  }
}

}  // namespace mr::detail::chunks
