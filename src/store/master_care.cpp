// The master's dealings with the disks.
#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/volume.hpp"
#include "store/master.hpp"

namespace mr::detail::chunks {

// Rank 0 serves only a disk that no other rank can. Only the rank that saw a disk hang can tell
// when it answers again.
Rank Master::rank_for(DiskId disk) const {
  if (disk < disk_notes_.size() && disk_notes_[disk].hung_at) return *disk_notes_[disk].hung_at;
  const auto& ranks = ranks_of_disk_[disk];
  const auto living =
      std::ranges::find_if(ranks, [&](Rank rank) { return rank != 0 && !board_.is_lost(rank); });
  return living == ranks.end() ? ranks.front() : *living;
}

void Master::ask(DiskId disk, Request request, std::function<void(const Reply&)> then) {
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

void Master::note_who_lives() {
  const std::vector<Rank> lost = board_.lost();
  if (std::exchange(lost_, lost) == lost) return;
  for (DiskId disk = 0; disk < disk_count(ranks_of_disk_); ++disk)
    care_->set_alive(disk, !disk_notes_[disk].hung_at && !board_.is_lost(rank_for(disk)));
}

void Master::note_hung(DiskId disk, Rank server, const std::string& message) {
  if (disk_notes_[disk].hung_at) return;
  disk_notes_[disk].hung_at = server;
  care_->set_alive(disk, false);
  options_.notice(message + "; going on without it");
}

void Master::note_failed_write(DiskId disk) {
  care_->set_writable(disk, false);
  disk_notes_[disk].failed_at = steady_seconds();
}

void Master::visit_disks() {
  for (DiskId disk = 0; disk < disk_count(ranks_of_disk_); ++disk) {
    if (board_.is_lost(rank_for(disk)) || !being_visited_.insert(disk).second) continue;
    ask(disk, DiskRequest(of_disk::Visit{journal_->mark()}),
        [this, disk](const Reply& reply) { on_visited(disk, reply); });
  }
}

void Master::on_visited(DiskId disk, const Reply& reply) {
  constexpr double rest_after_failure = 5;
  DiskNotes& notes = disk_notes_[disk];
  if (!reply.fault) {
    const auto visited = reply.as<of_disk::Visited>();
    const std::string& node = layout_.node_of_rank[rank_for(disk)];
    care_->set_free(disk, visited.free);
    if (!visited.mark && notes.reported) {
      options_.notice("the chunks on " + node + " have been erased");
      notes = {0, false, notes.hung_at, journal_->new_number()};
    }
    // Repairs that are waited for would never end on a disk that fails again and again.
    const bool tries_again = !close_by_ && settling_.empty();
    if (tries_again && steady_seconds() - notes.failed_at > rest_after_failure)
      care_->set_writable(disk, true);
    if (tries_again && notes.hung_at && visited.recovered) {
      notes.hung_at.reset();
      care_->set_alive(disk, true);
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
    if (!report.fault) care_->report(disk, report.as<std::vector<ChunkName>>());
  });
}

void Master::carry_out_care() {
  Care::Orders orders = care_->advance();
  if (!orders.removals.empty()) journal_->require_owner();
  std::set<ChunkId> changing;
  for (const Care::Copy& copy : orders.copies) {
    changing.insert(copy.chunk.id);
    ask(copy.to, Errand(errand::Copy{copy.chunk}), [this, copy](const Reply& reply) {
      note_who_lives();
      const bool interrupted = reply.fault == Fault::unreachable || reply.fault == Fault::hung;
      if (reply.fault && !interrupted) note_failed_write(copy.to);
      care_->copied(copy, !reply.fault  ? reply.as<Care::Copied>()
                          : interrupted ? Care::Copied::interrupted
                                        : Care::Copied::target_failed);
    });
  }
  for (const auto& [disk, chunks] : orders.removals) {
    for (const ChunkName& chunk : chunks) changing.insert(chunk.id);
    ask(disk, DiskRequest(of_disk::Remove{chunks}),
        [this, gone = chunks](const Reply& /*reply*/) { care_->removed(gone); });
  }
  // A chunk stands still while its replicas change.
  if (!changing.empty())
    std::erase_if(leases_,
                  [&](const auto& entry) { return changing.contains(entry.second.chunk.id); });
  if (settling_.empty() || !care_->idle()) return;
  for (auto& then : std::exchange(settling_, {})) answer(std::move(then), {{}, to_bytes(health())});
}

Health Master::health() const {
  Health health{
      .files = catalog().files.size(), .chunks = catalog().chunks.size(), .tally = care_->tally()};
  for (const auto& [path, file] : catalog().files) {
    bool lost = false;
    for (const ChunkId id : file.chunks) {
      const std::size_t good = care_->good_replicas(id);
      lost |= good == 0;
      health.short_of_replicas += good < file.replicas ? 1U : 0U;
    }
    if (lost) health.lost.push_back(store_name(path));
  }
  return health;
}

// For `fs df` on a login node. Nothing else reads it.
void Master::write_summary() {
  std::string text = fmt::format("{:<24}{:>12}{:>14}{:>14}\n", "node", "replicas", "used", "free");
  for (DiskId disk = 0; disk < disk_count(ranks_of_disk_); ++disk) {
    const Care::DiskState& state = care_->disks()[disk];
    text += fmt::format("{:<24}{:>12}{:>14}{:>14}\n",
                        escape_controls(layout_.node_of_rank[ranks_of_disk_[disk][0]]),
                        format_count(static_cast<std::int64_t>(state.chunks)),
                        format_bytes(state.used), state.alive ? format_bytes(state.free) : "lost");
  }
  try {
    journal_->put(join(journal_->directory(), summary_name), text);
  } catch (const IoError& error) {
    options_.notice(error.what());
  }
}

}  // namespace mr::detail::chunks
