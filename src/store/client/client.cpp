// The namespace, and reading. Writing is in client_write.cpp.
#include "store/client/client.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "store/client/file_reader.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::size_t most_cached = 4096;

}  // namespace

std::vector<std::vector<Rank>> ranks_by_disk(const Layout& layout) {
  std::vector<std::vector<Rank>> ranks;
  for (Rank rank = 0; rank < layout.disk_of_rank.size(); ++rank) {
    const DiskId disk = layout.disk_of_rank[rank];
    if (disk == no_disk) continue;
    ranks.resize(std::max<std::size_t>(ranks.size(), disk + 1U));
    ranks[disk].push_back(rank);
  }
  return ranks;
}

FileStatus to_status(const Entry& entry) {
  return {.kind = entry.directory ? FileStatus::Kind::directory : FileStatus::Kind::regular,
          .size = entry.size,
          .modified_ns = entry.modified_ns,
          .changed_ns = entry.stored_ns,
          .identity = {static_cast<dev_t>(-1), checksum(entry.path)},
          .owner = geteuid(),
          .whole = entry.whole};
}

Client::Client(std::shared_ptr<RpcChannel> line, Layout layout, Rank rank,
               std::shared_ptr<WatchedDisk> disk)
    : line_(std::move(line)),
      layout_(std::move(layout)),
      rank_(rank),
      disk_(disk ? std::move(disk)
                 : std::make_shared<WatchedDisk>(layout_.config, layout_.launch, layout_.timeout)),
      ranks_of_disk_(ranks_by_disk(layout_)),
      has_hung_(ranks_of_disk_.size()) {}

Rank Client::rank_for(DiskId disk) const {
  if (disk == own_disk()) return rank_;
  // Rank 0 serves only a disk that no other rank can.
  const auto& ranks = ranks_of_disk_.at(disk);
  for (std::size_t step = 0; step < ranks.size(); ++step) {
    const Rank rank = ranks[(rank_ + step) % ranks.size()];
    if (rank != 0 && !line_->is_lost(rank)) return rank;
  }
  return ranks.front();
}

std::optional<FileStatus> Client::find_status(const std::string& path) {
  const auto entry = line_->ask_master(of_master::Find{store_path(path)});
  return entry ? std::optional(to_status(*entry)) : std::nullopt;
}

std::vector<std::string> Client::list(const std::string& path) {
  std::vector<std::string> names;
  try {
    for (const Entry& entry : line_->ask_master(of_master::List{store_path(path)})) {
      names.push_back(entry.path.substr(entry.path.rfind('/') + 1));
    }
  } catch (const StoreError& error) {
    if (error.fault() != Fault::absent) throw;
    throw IoError("list", path, ENOENT);
  }
  return names;
}

// All are sent at once, so that they share the log's syncs.
void Client::change(std::vector<Operation> operations) {
  std::vector<std::future<Reply>> replies;
  replies.reserve(operations.size());
  for (Operation& operation : operations)
    replies.push_back(line_->start(0, MasterRequest(of_master::Change{std::move(operation)})));
  for (auto& reply : replies) line_->wait(reply).as<Nothing>();
}

void Client::rename(const Renames& renames) {
  std::vector<Operation> operations;
  for (const auto& [from, to] : renames)
    operations.emplace_back(op::Rename{store_path(from), store_path(to)});
  change(std::move(operations));
}

void Client::remove(const std::string& path) {
  const Reply reply =
      line_->exchange(0, MasterRequest(of_master::Change{op::Remove{store_path(path)}}));
  if (reply.fault != Fault::absent) reply.as<Nothing>();
}

void Client::make_spool() {
  if (own_disk() != no_disk) on_own_disk(&Disk::make_directory);
}

void Client::on_own_disk(void (Disk::*call)() const) {
  try {
    disk_->run(call);
  } catch (const StoreError&) {
    report_bad_replica(0, rank_, Reply::of_failure());
    throw;
  }
}

std::string Client::spool() const { return own_disk() == no_disk ? "" : disk_->spool(); }

std::shared_ptr<const Located> Client::locate(const std::string& path, std::uint64_t index,
                                              const FileStatus* expected) {
  if (expected != nullptr) {
    const std::lock_guard lock(mutex_);
    if (auto after = located_.upper_bound({path, index}); after != located_.begin()) {
      const Located& cached = *(--after)->second;
      if (cached.entry.path == path && cached.entry.size == expected->size &&
          cached.entry.modified_ns == expected->modified_ns &&
          index < cached.index + std::max<std::size_t>(cached.chunks.size(), 1)) {
        return after->second;
      }
    }
  }
  auto answer = line_->ask_master(of_master::Locate{path, index});
  const std::lock_guard lock(mutex_);
  if (located_.size() > most_cached) located_.clear();
  std::shared_ptr<const Located> asked;
  for (Located& each : answer) {
    const auto located = std::make_shared<const Located>(std::move(each));
    located_[{located->entry.path, located->index}] = located;
    if (!asked) asked = located;
  }
  return asked;
}

std::unique_ptr<StoredFile> Client::open(const std::string& path, const FileStatus* expected) {
  try {
    return std::make_unique<FileReader>(shared_from_this(), locate(store_path(path), 0, expected));
  } catch (const StoreError& error) {
    if (error.fault() != Fault::absent) throw;
    throw IoError("read", path, ENOENT);
  }
}

void Client::report_bad_replica(ChunkId chunk, Rank server, const Reply& failure) {
  if (failure.fault == Fault::unreachable && (chunk != 0 || line_->is_lost(server))) return;
  const DiskId disk = layout_.disk_of_rank[server];
  if (failure.fault == Fault::hung) has_hung_[disk] = true;
  line_->ask_master(of_master::ReportBadReplica{
      chunk, disk, server, failure.fault.value_or(Fault::failed), failure.answer});
}

bool Client::reads_locally(const ChunkRef& chunk) const {
  return std::ranges::count(chunk.disks, own_disk()) != 0 && !has_hung_[own_disk()];
}

bool Client::read_chunk(const ChunkRef& chunk, std::uint32_t offset, std::span<char> to,
                        std::shared_ptr<const ChunkFile>& local) {
  std::vector<DiskId> disks = chunk.disks;
  if (!disks.empty())
    std::rotate(disks.begin(), disks.begin() + static_cast<std::ptrdiff_t>(rank_ % disks.size()),
                disks.end());
  std::stable_partition(disks.begin(), disks.end(),
                        [&](DiskId disk) { return disk == own_disk(); });
  std::stable_partition(disks.begin(), disks.end(), [&](DiskId disk) { return !has_hung_[disk]; });
  bool any_damaged = false;
  for (const DiskId disk : disks) {
    Reply reply;
    Rank server = rank_;
    if (disk == own_disk()) {
      try {
        disk_->read(chunk, offset, to, local);
        read_tally().local += to.size();
        return true;
      } catch (const std::runtime_error&) {
        reply = Reply::of_failure();
        local.reset();
      }
    } else {
      const DiskRequest read = of_disk::Read{chunk, offset, static_cast<std::uint32_t>(to.size())};
      do {
        server = rank_for(disk);
        reply = line_->exchange(server, read);
      } while (reply.fault == Fault::unreachable && rank_for(disk) != server);
    }
    if (!reply.fault) {
      reply.bulk->copy(to.data(), to.size());
      read_tally().remote += to.size();
      return true;
    }
    report_bad_replica(chunk.id, server, reply);
    any_damaged |= reply.fault == Fault::damaged || reply.fault == Fault::failed;
  }
  if (!any_damaged || to.size() <= block_size) return false;
  // Each replica may be damaged in another block.
  for (std::uint32_t at = 0; at < to.size(); at += block_size) {
    if (!read_chunk(chunk, offset + at,
                    to.subspan(at, std::min<std::size_t>(block_size, to.size() - at)), local))
      return false;
  }
  return true;
}

}  // namespace mr::detail::chunks
