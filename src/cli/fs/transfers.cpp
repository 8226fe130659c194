#include "cli/fs/transfers.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/stop.hpp"
#include "base/text.hpp"
#include "schedule/scheduler.hpp"

namespace mr::detail::fs {
namespace {

using namespace chunks;

constexpr std::uint32_t workers_of_a_rank = 2;  // as many as its TransferService has threads
constexpr std::size_t most_files_in_a_batch = 256;
constexpr std::size_t batches_for_a_disk = 2;

// The scheduler's nodes are the disks, and after them comes one for the ranks that have none.
Workload workload_of_transfers(const Layout& layout, const std::vector<TransferRequest>& requests) {
  Workload workload{.workers = static_cast<Rank>(layout.disk_of_rank.size()) * workers_of_a_rank,
                    .backups = false};
  workload.locality.switches.resize(layout.ranks_of_disk.size() + 1);
  for (const TransferRequest& request : requests) {
    workload.map_bytes.push_back(request.bytes);
    workload.locality.homes.emplace_back(request.disks.begin(), request.disks.end());
  }
  return workload;
}

}  // namespace

void stop_if_asked() {
  if (stop_request() != StopRequest::no)
    throw Error(Status::stopped, "stopped on a signal; run the same command again to carry on");
}

void run_transfers(Client& client, Console& console, const std::vector<TransferRequest>& requests,
                   const OnDone& on_done) {
  const Layout& layout = client.layout();
  const Workload workload = workload_of_transfers(layout, requests);
  const std::uint64_t total = std::reduce(workload.map_bytes.begin(), workload.map_bytes.end());
  // Every rank gets one task before any gets two.
  const auto rank_of = [&](WorkerId worker) {
    return worker % (workload.workers / workers_of_a_rank);
  };
  Scheduler scheduler(workload);
  std::uint64_t done = 0;
  std::size_t under_way = 0;
  Reply failure;
  const auto ended = [&](const Assignment& attempt, const Reply& reply) {
    --under_way;
    if (reply.fault == Fault::unreachable) return scheduler.lose(attempt.worker);
    if (reply.fault && !failure.fault) failure = reply;
    if (reply.fault) return scheduler.halt();
    if (!scheduler.finish(attempt.attempt, 0) && !failure.fault) return;
    done += requests[attempt.task].bytes;
    if (on_done) on_done(requests[attempt.task], reply.as<std::vector<std::string>>());
  };

  // It outlives a stop, after which nothing that is posted runs.
  const auto replies = std::make_shared<Mailbox>();
  const double started = steady_seconds();
  for (double joined = -HUGE_VAL;; replies->wait(0.1), replies->run_posted()) {
    stop_if_asked();
    const double now = steady_seconds() - started;
    scheduler.set_time(now);
    // A rank that was lost may be back.
    for (WorkerId worker = 0; now > joined + 1 && worker < workload.workers; ++worker) {
      const Rank rank = rank_of(worker);
      if (!client.channel().is_lost(rank))
        scheduler.join(worker,
                       std::min(layout.disk_of_rank[rank], disk_count(layout.ranks_of_disk)));
    }
    if (now > joined + 1) joined = now;
    for (const Command& command : scheduler.advance()) {
      const auto* run = std::get_if<command::RunMap>(&command);
      if (run == nullptr) continue;
      ++under_way;
      client.channel().call(rank_of(run->worker), requests[run->task],
                            [=, &ended, attempt = *run](const Reply& reply) {
                              replies->post([=, &ended] { ended(attempt, reply); });
                            });
    }
    if (scheduler.given_up()) throw Fatal("ranks keep being lost; check the nodes and the network");
    if (under_way == 0 && (scheduler.finished() || failure.fault)) return failure.check();
    console.progress(now, format_bytes(done) + " of " + format_bytes(total));
  }
}

std::vector<Transfer> Batches::cut(const Transfer& whole) const {
  std::vector<Transfer> pieces;
  for (std::uint64_t at = 0; at == 0 || at < whole.file_size; at += client_.chunk_size()) {
    Transfer& piece = pieces.emplace_back(whole);
    piece.offset = at;
    piece.size = std::min(client_.chunk_size(), whole.file_size - at);
  }
  return pieces;
}

void Batches::add(Transfer transfer) {
  bytes_ += transfer.size;
  transfers_.push_back(std::move(transfer));
}

std::vector<TransferRequest> Batches::take(TransferRequest::Kind kind, std::uint32_t replicas) {
  const std::uint64_t most_bytes = std::min(
      client_.chunk_size(), bytes_ / (batches_for_a_disk * client_.layout().ranks_of_disk.size()));
  std::vector<TransferRequest> batches;
  for (Transfer& transfer : std::exchange(transfers_, {})) {
    if (batches.empty() || batches.back().bytes + transfer.size > most_bytes ||
        batches.back().transfers.size() == most_files_in_a_batch) {
      batches.push_back({.kind = kind, .replicas = replicas});
      if (kind != TransferRequest::Kind::put && transfer.size > 0) {
        const FileStatus expected = transfer.expected();
        const std::uint64_t index = transfer.offset / client_.chunk_size();
        const auto located = client_.locate(transfer.stored, index, &expected);
        batches.back().disks = located->chunks.at(index - located->index).disks;
      }
    }
    batches.back().bytes += transfer.size;
    batches.back().transfers.push_back(std::move(transfer));
  }
  return batches;
}

std::string Batches::summary() const {
  return fmt::format(
      "{} ({}) in {}{}", counted(files_, "file"), format_bytes(file_bytes_),
      format_seconds(steady_seconds() - started_),
      bytes_ < file_bytes_ ? "; " + format_bytes(file_bytes_ - bytes_) + " was there already" : "");
}

void Comparisons::add(const Transfer& whole, std::function<void()> if_different) {
  if (whole.file_size == 0) return;
  if_different_[whole.stored] = std::move(if_different);
  for (Transfer& piece : batches_.cut(whole)) batches_.add(std::move(piece));
}

void Comparisons::run(Console& console) {
  std::set<std::string> differing;
  run_transfers(client_, console, batches_.take(TransferRequest::Kind::compare),
                [&](auto&, auto& paths) { differing.insert(paths.begin(), paths.end()); });
  for (const std::string& path : differing) if_different_.at(path)();
}

std::string stamp_of(const std::string& name, std::uint64_t size, std::int64_t time_ns) {
  return fmt::format("{:016x}-{:x}-{:x}", checksum(name), size, time_ns);
}

}  // namespace mr::detail::fs
