#include "store/master/disk_monitor.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "store/master/inventory.hpp"
#include "store/paths.hpp"

namespace mr::detail::chunks {

std::vector<Reply> DiskMonitor::ask_all(const auto& request) {
  std::vector<std::future<Reply>> started;
  for (DiskId disk = 0; disk < disk_count(notes_); ++disk)
    started.push_back(endpoint_.start(rank_for(disk), request));
  std::vector<Reply> replies(started.size());
  std::ranges::transform(started, replies.begin(), [](auto& reply) { return reply.get(); });
  return replies;
}

void DiskMonitor::ask(DiskId disk, const auto& request,
                      const std::function<void(const Reply&)>& then) {
  const Rank server = rank_for(disk);
  endpoint_.call(server, request, [=, this, on_thread = on_thread_](const Reply& reply) {
    on_thread([=, this] {
      if (reply.fault == Fault::hung) note_hung(disk, server, reply.bytes);
      then(reply);
    });
  });
}

DiskMonitor::DiskMonitor(RpcEndpoint& endpoint, Journal& journal, const Layout& layout,
                         bool accept_rollback, Notice notice, std::function<void(Work)> on_thread)
    : endpoint_(endpoint),
      journal_(journal),
      layout_(layout),
      notice_(std::move(notice)),
      on_thread_(std::move(on_thread)),
      notes_(layout.ranks_of_disk.size()),
      first_heartbeats_(ask_all(of_disk::DiskHeartbeat{})),
      replicas_(catalog_, notes_.size(), begin_epoch(accept_rollback)) {
  if (catalog_.rolled_back) replicas_.keep_all_replicas();
  const auto noted = ask_all(of_disk::DiskHeartbeat{journal_.position()});
  const auto lists = ask_all(of_disk::ListChunks{});
  for (DiskId disk = 0; disk < disk_count(notes_); ++disk) {
    const Reply& problem = first_heartbeats_[disk].fault ? first_heartbeats_[disk] : lists[disk];
    if (noted[disk].fault || problem.fault) replicas_.set_writable(disk, false);
    notes_[disk].reported = !problem.fault;
    if (problem.fault == Fault::hung || noted[disk].fault == Fault::hung) {
      note_hung(disk, rank_for(disk), (problem.fault ? problem : noted[disk]).bytes);
    } else if (problem.fault) {
      notice_(fmt::format("{} holds no chunks: {}", layout_.node_of_rank[rank_for(disk)],
                          problem.bytes));
    }
    if (problem.fault) continue;
    const auto report = first_heartbeats_[disk].as<of_disk::DiskReport>();
    earlier_names_.push_back(report.node);
    replicas_.set_free(disk, report.free);
    replicas_.report(disk, lists[disk].as<std::vector<ChunkName>>());
  }
  replicas_.survey();
}

std::uint64_t DiskMonitor::begin_epoch(bool accept_rollback) {
  std::uint64_t latest = 0;
  bool rolled_back = catalog_.rolled_back;
  for (const Reply& reply : first_heartbeats_) {
    if (reply.fault) continue;
    const LogPosition seen = reply.as<of_disk::DiskReport>().seen.value_or(LogPosition{});
    latest = std::max(latest, seen.epoch);
    rolled_back |= !catalog_.reaches(seen, journal_.position().sequence);
  }
  journal_.begin(latest);
  const bool suspected = rolled_back && !accept_rollback;
  if (suspected != catalog_.rolled_back) journal_.apply(op::RolledBack{suspected});
  // Before the disks forget what they had seen.
  journal_.flush();
  if (suspected) {
    notice_(
        "the store's metadata is older than its chunks, so no chunk is collected; restore the "
        "later metadata, or run mrapp fs check --accept-rollback");
  }
  return journal_.position().epoch;
}

// Only the rank that saw a disk hang can tell when it answers again.
Rank DiskMonitor::rank_for(DiskId disk) const {
  return notes_[disk].hung_at.value_or(layout_.server_of(disk, endpoint_));
}

void DiskMonitor::follow_membership() {
  const std::set<Rank> lost = endpoint_.lost();
  if (std::exchange(lost_, lost) == lost) return;
  for (DiskId disk = 0; disk < disk_count(notes_); ++disk)
    replicas_.set_alive(disk, !notes_[disk].hung_at && !lost.contains(rank_for(disk)));
}

void DiskMonitor::note(const of_master::ReportBadReplica& report) {
  if (report.fault == Fault::hung) return note_hung(report.disk, report.server, report.message);
  if (report.chunk == 0) return note_failed_write(report.disk);
  replicas_.found_bad(report.chunk, report.disk, report.fault == Fault::absent);
}

void DiskMonitor::note_hung(DiskId disk, Rank server, const std::string& message) {
  if (notes_[disk].hung_at) return;
  notes_[disk].hung_at = server;
  replicas_.set_alive(disk, false);
  notice_(message + "; going on without it");
}

void DiskMonitor::note_failed_write(DiskId disk) {
  replicas_.set_writable(disk, false);
  notes_[disk].failed_at = steady_seconds();
}

void DiskMonitor::verify_if_erased(const ChunkRef& chunk) {
  for (const DiskId disk : chunk.disks) {
    if (chunk.id < notes_[disk].erased_before) ask(disk, of_disk::Verify{{chunk}}, [](auto&) {});
  }
}

void DiskMonitor::send_heartbeats(bool retry) {
  for (DiskId disk = 0; disk < disk_count(notes_); ++disk) {
    if (endpoint_.is_lost(rank_for(disk)) || !awaited_.insert(disk).second) continue;
    ask(disk, of_disk::DiskHeartbeat{journal_.position()},
        [=, this](const Reply& reply) { on_heartbeat(disk, reply, retry); });
  }
}

void DiskMonitor::on_heartbeat(DiskId disk, const Reply& reply, bool retry) {
  constexpr double rest_after_failure = 5;
  Notes& notes = notes_[disk];
  if (!reply.fault) {
    const auto report = reply.as<of_disk::DiskReport>();
    const std::string& node = layout_.node_of_rank[rank_for(disk)];
    replicas_.set_free(disk, report.free);
    if (!report.seen && notes.reported) {
      notice_("the chunks on " + node + " have been erased");
      notes = {0, false, notes.hung_at, journal_.new_number()};
    }
    if (retry && steady_seconds() - notes.failed_at > rest_after_failure)
      replicas_.set_writable(disk, true);
    if (retry && notes.hung_at && report.recovered) {
      notes.hung_at.reset();
      replicas_.set_alive(disk, true);
      notice_("the disk of " + node + " answers again");
    }
  }
  if (notes.reported || notes.hung_at) {
    awaited_.erase(disk);
    return;
  }
  ask(disk, of_disk::ListChunks{}, [this, disk](const Reply& list) {
    awaited_.erase(disk);
    notes_[disk].reported = !list.fault;
    if (!list.fault) replicas_.report(disk, list.as<std::vector<ChunkName>>());
  });
}

std::set<ChunkId> DiskMonitor::carry_out_orders() {
  using Copied = ReplicaManager::Copied;
  const ReplicaManager::Orders orders = replicas_.advance();
  if (!orders.removals.empty()) journal_.require_owner();
  std::set<ChunkId> changing;
  for (const ReplicaManager::Copy& copy : orders.copies) {
    changing.insert(copy.chunk.id);
    ask(copy.to, of_disk::Copy{copy.chunk}, [this, copy](const Reply& reply) {
      follow_membership();
      if (reply.fault && reply.fault != Fault::unreachable && reply.fault != Fault::hung)
        note_failed_write(copy.to);
      replicas_.copied(copy, reply.fault ? Copied::failed : reply.as<Copied>());
    });
  }
  for (const auto& [disk, chunks] : orders.removals) {
    for (const ChunkName& chunk : chunks) changing.insert(chunk.id);
    ++removals_;
    ask(disk, of_disk::Remove{chunks}, [this, gone = chunks](const Reply& /*reply*/) {
      --removals_;
      replicas_.removed(gone);
    });
  }
  return changing;
}

Health DiskMonitor::health() const {
  Health health{.tally = replicas_.tally()};
  for (const auto& [path, file] : catalog_.files) {
    if (is_staged(path)) continue;
    ++health.files;
    health.chunks += file.chunks.size();
    const std::uint64_t lost_before = health.lost_chunks;
    for (const ChunkId id : file.chunks) {
      const std::size_t good = replicas_.good_replicas(id);
      health.lost_chunks += good == 0 ? 1U : 0U;
      health.short_of_replicas += good < file.replicas ? 1U : 0U;
    }
    if (health.lost_chunks != lost_before) health.lost.push_back(store_name(path));
  }
  return health;
}

void DiskMonitor::tell_of_replicas() const {
  const Health found = health();
  const auto count_of = [](auto count, const char* noun) {
    return counted(static_cast<std::int64_t>(count), noun);
  };
  if (found.tally.copied > 0) notice_("restored " + count_of(found.tally.copied, "replica"));
  if (const std::uint64_t endangered = found.short_of_replicas - found.lost_chunks) {
    const auto alive =
        std::ranges::count(replicas_.disks(), true, &ReplicaManager::DiskState::alive);
    notice_(
        fmt::format("still short of replicas: {} of {}, since {}", count_of(endangered, "chunk"),
                    format_count(static_cast<std::int64_t>(found.chunks)),
                    !replicas_.idle()
                        ? "the launch had to end; run mrapp fs check"
                        : fmt::format("no more fit on this launch's {}; run mrapp fs check on more "
                                      "nodes, or free some space",
                                      count_of(alive, "node"))));
  }
  if (!found.lost.empty()) {
    notice_(fmt::format(
        "lost, or on nodes outside this launch: {} of the store, such as {}; mrapp fs check lists "
        "them",
        count_of(found.lost.size(), "file"), quote(found.lost[0])));
  }
}

void DiskMonitor::write_inventory(std::uint64_t known_below, bool complete) {
  Inventory inventory{known_below};
  for (DiskId disk = 0; disk < disk_count(layout_.ranks_of_disk); ++disk) {
    const ReplicaManager::DiskState& state = replicas_.disks()[disk];
    std::set<std::string> names;
    for (const Rank rank : layout_.ranks_of_disk[disk]) names.insert(layout_.node_of_rank[rank]);
    inventory.nodes.push_back(
        {{names.begin(), names.end()}, state.alive, now_ns(), state.used, state.free});
  }
  for (const auto& [id, chunk] : catalog_.chunks) {
    for (const DiskId disk : chunk.disks()) {
      if (!replicas_.is_damaged(id, disk))
        inventory.nodes[disk].replicas.push_back(number_of(id, chunk));
    }
  }
  // A disk that has not reported is absent.
  for (DiskId disk = disk_count(layout_.ranks_of_disk); disk-- > 0;) {
    if (!notes_[disk].reported) inventory.nodes.erase(inventory.nodes.begin() + disk);
  }
  const std::string& store = journal_.directory();
  try {
    if (!complete) inventory.keep_absent_nodes(load_inventory(store), earlier_names_, catalog_);
    journal_.put(inventory_path(store), to_file(inventory));
  } catch (const IoError& error) {
    notice_(error.what());
  }
}

}  // namespace mr::detail::chunks
