#include "store/client/client.hpp"

#include <unistd.h>

#include <fmt/format.h>
#include <algorithm>
#include <deque>
#include <set>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "store/client/file_reader.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::size_t most_cached = 4096;
constexpr std::size_t pieces_in_flight = 4;
constexpr int most_append_tries = 20;

}  // namespace

FileStatus to_status(const Entry& entry) {
  return {.kind = entry.directory ? FileStatus::Kind::directory : FileStatus::Kind::regular,
          .size = entry.size,
          .modified_ns = entry.modified_ns,
          .changed_ns = entry.stored_ns,
          .identity = {static_cast<dev_t>(-1), checksum(entry.path)},
          .owner = geteuid(),
          .whole = entry.whole};
}

Client::Client(std::shared_ptr<RpcChannel> channel, Layout layout, Rank rank,
               std::shared_ptr<WatchedDisk> disk)
    : channel_(std::move(channel)),
      layout_(std::move(layout)),
      rank_(rank),
      disk_(disk ? std::move(disk)
                 : std::make_shared<WatchedDisk>(layout_.config, layout_.launch, layout_.timeout)),
      has_hung_(layout_.ranks_of_disk.size()) {}

Rank Client::rank_for(DiskId disk) const {
  return disk == own_disk() ? rank_ : layout_.server_of(disk, *channel_, rank_);
}

std::optional<FileStatus> Client::find_status(const std::string& path) {
  const auto entry = channel_->ask_master(of_master::Find{store_path(path)});
  errno = ENOENT;
  return entry ? std::optional(to_status(*entry)) : std::nullopt;
}

std::vector<DirectoryEntry> Client::list(const std::string& path, bool /*with_status*/) {
  std::vector<DirectoryEntry> entries;
  try {
    for (const Entry& entry : channel_->ask_master(of_master::List{store_path(path)})) {
      entries.push_back({entry.path.substr(entry.path.rfind('/') + 1), false, to_status(entry)});
    }
  } catch (const ServiceError& error) {
    if (error.fault() != Fault::absent) throw;
    throw IoError("list", path, ENOENT);
  }
  return entries;
}

// All are sent at once, so that they share the log's syncs.
void Client::change(std::vector<Operation> operations) {
  std::vector<std::future<Reply>> replies;
  replies.reserve(operations.size());
  for (Operation& operation : operations)
    replies.push_back(channel_->start(0, of_master::Change{std::move(operation)}));
  for (auto& reply : replies) channel_->wait(std::move(reply)).check();
}

void Client::rename(const Renames& renames) {
  std::vector<Operation> operations;
  for (const auto& [from, to] : renames)
    operations.emplace_back(op::Rename{store_path(from), store_path(to)});
  change(std::move(operations));
}

void Client::discard(const std::string& path, const std::string& /*trash*/) {
  const Reply reply = channel_->exchange(0, of_master::Change{op::Remove{store_path(path)}});
  if (reply.fault != Fault::absent) reply.check();
}

void Client::on_own_disk(void (Disk::*call)() const) {
  const Reply reply = Reply::of([&] { disk_->run(call); });
  if (reply.fault == Fault::hung) report_bad_replica(0, rank_, reply);
  reply.check();
}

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
  auto answer = channel_->ask_master(of_master::Locate{path, index});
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

std::unique_ptr<OpenFile> Client::open(const std::string& path, const FileStatus* expected) {
  try {
    return std::make_unique<FileReader>(path, shared_from_this(),
                                        locate(store_path(path), 0, expected));
  } catch (const ServiceError& error) {
    if (error.fault() != Fault::absent) throw;
    throw IoError("read", path, ENOENT);
  }
}

std::optional<Placement> Client::placement(const std::string& path, const FileStatus& expected,
                                           std::uint64_t offset) {
  const std::uint64_t index = offset / chunk_size();
  const auto located = locate(store_path(path), index, &expected);
  std::set<std::string> nodes;
  if (index - located->index < located->chunks.size()) {
    for (const DiskId disk : located->chunks[index - located->index].disks) {
      for (const Rank rank : layout_.ranks_of_disk[disk]) nodes.insert(layout_.node_of_rank[rank]);
    }
  }
  return Placement{chunk_size() - offset % chunk_size(), {nodes.begin(), nodes.end()}};
}

void Client::report_bad_replica(ChunkId chunk, Rank server, const Reply& failure) {
  if (failure.fault == Fault::unreachable && (chunk != 0 || channel_->is_lost(server))) return;
  const DiskId disk = layout_.disk_of_rank[server];
  if (failure.fault == Fault::hung) has_hung_[disk] = true;
  channel_->ask_master(of_master::ReportBadReplica{
      chunk, disk, server, failure.fault.value_or(Fault::failed), failure.bytes});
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
      reply = Reply::of([&] { disk_->read(chunk, offset, to, local); });
      if (!reply.fault) {
        read_tally().local += to.size();
        return true;
      }
      local.reset();
    } else {
      const of_disk::Read read{chunk, offset, static_cast<std::uint32_t>(to.size())};
      do {
        server = rank_for(disk);
        reply = channel_->exchange(server, read);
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

// Returns the disks that took it all.
std::vector<DiskId> Client::send_chunk(const ChunkRef& chunk, const Fill& fill,
                                       std::string& problem) {
  std::map<DiskId, Rank> takers;
  for (const DiskId disk : chunk.disks) takers[disk] = rank_for(disk);
  std::deque<std::pair<DiskId, std::future<Reply>>> sent;
  const auto collect = [&](std::size_t down_to) {
    for (; sent.size() > down_to; sent.pop_front()) {
      const DiskId disk = sent.front().first;
      const Reply reply = channel_->wait(std::move(sent.front().second));
      if (!reply.fault || !takers.contains(disk)) continue;
      problem = reply.bytes;
      report_bad_replica(0, takers[disk], reply);
      takers.erase(disk);
    }
  };
  for (std::uint32_t offset = 0; offset < chunk.length && !takers.empty(); offset += piece_size) {
    const auto piece =
        std::make_shared<std::string>(std::min(piece_size, chunk.length - offset), '\0');
    fill(offset, *piece);
    const of_disk::Write write{chunk, offset, offset + piece->size() == chunk.length};
    for (const auto& [disk, rank] : takers)
      sent.emplace_back(disk, channel_->start(rank, write, piece));
    collect(pieces_in_flight * chunk.disks.size());
  }
  collect(0);
  std::vector<DiskId> took;
  took.reserve(takers.size());
  for (const auto& [disk, rank] : takers) took.push_back(disk);
  return took;
}

ChunkRef Client::write_chunk(std::uint32_t size, const Fill& fill, std::uint32_t replicas,
                             const std::vector<DiskId>& neighbours) {
  return add_replicas({{}, size}, fill, replicas, neighbours);
}

std::vector<ChunkRef> Client::write_small_chunks(const std::vector<std::string>& contents,
                                                 std::uint32_t replicas,
                                                 std::vector<DiskId> neighbours) {
  std::vector<std::future<Reply>> allocations;
  std::vector<ChunkRef> chunks;
  for (const std::string& bytes : contents) {
    const of_master::Allocate allocate{
        {{}, static_cast<std::uint32_t>(bytes.size())}, replicas, neighbours, own_disk()};
    if (chunks.empty()) {
      neighbours = chunks.emplace_back(channel_->ask_master(allocate)).disks;
    } else {
      allocations.push_back(channel_->start(0, allocate));
    }
  }
  for (auto& allocation : allocations) {
    const Reply reply = channel_->wait(std::move(allocation));
    reply.check();
    chunks.push_back(reply.as<ChunkRef>());
  }

  std::map<DiskId, std::pair<of_disk::WriteWhole, std::string>> writes;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    for (const DiskId disk : chunks[i].disks) {
      writes[disk].first.chunks.push_back(chunks[i]);
      writes[disk].second += contents[i];
    }
  }
  std::vector<std::tuple<DiskId, Rank, std::future<Reply>>> sent;
  for (auto& [disk, write] : writes) {
    const Rank rank = rank_for(disk);
    sent.emplace_back(
        disk, rank,
        channel_->start(rank, write.first, std::make_shared<std::string>(std::move(write.second))));
  }
  std::set<DiskId> failed;
  for (auto& [disk, rank, answer] : sent) {
    const Reply reply = channel_->wait(std::move(answer));
    if (!reply.fault) continue;
    report_bad_replica(0, rank, reply);
    failed.insert(disk);
  }

  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const auto lost =
        std::erase_if(chunks[i].disks, [&](DiskId disk) { return failed.contains(disk); });
    if (lost == 0 && !chunks[i].disks.empty()) continue;
    const auto fill = [&](std::uint32_t offset, std::span<char> to) {
      contents[i].copy(to.data(), to.size(), offset);
    };
    chunks[i] = add_replicas(chunks[i], fill, replicas, neighbours);
  }
  return chunks;
}

ChunkRef Client::add_replicas(ChunkRef written, const Fill& fill, std::uint32_t replicas,
                              const std::vector<DiskId>& neighbours) {
  std::string problem = "the nodes' disks are full, or do not answer";
  for (std::size_t tries = 0; tries <= layout_.disk_of_rank.size() + layout_.ranks_of_disk.size();
       ++tries) {
    const ChunkRef more =
        channel_->ask_master(of_master::Allocate{written, replicas, neighbours, own_disk()});
    written.id = more.id;
    const std::vector<DiskId> took = send_chunk(more, fill, problem);
    written.disks.insert(written.disks.end(), took.begin(), took.end());
    if (took.size() == more.disks.size()) break;
  }
  if (written.disks.empty())
    throw ServiceError(Fault::failed, "no node can take a chunk: " + problem);
  return written;
}

void Client::write_file(const std::string& path, std::uint64_t size,
                        const std::function<void(std::uint64_t, std::span<char>)>& fill) {
  of_master::Create create{store_path(path), now_ns()};
  for (std::uint64_t start = 0; start < size; start += chunk_size()) {
    create.chunks.push_back(write_chunk(
        static_cast<std::uint32_t>(std::min(chunk_size(), size - start)),
        [&](std::uint32_t offset, std::span<char> to) { fill(start + offset, to); }, 0));
  }
  channel_->ask_master(create);
}

void Client::write(const std::string& path, std::string_view bytes, mode_t /*mode*/) {
  write_file(path, bytes.size(), [&](std::uint64_t offset, std::span<char> to) {
    bytes.copy(to.data(), to.size(), offset);
  });
}

void Client::upload(const std::string& local_path, const std::string& path) {
  const File file = File::open(local_path);
  write_file(path, file.status().size, [&](std::uint64_t offset, std::span<char> to) {
    file.read_exactly(offset, to.data(), to.size());
  });
}

std::uint64_t Client::append(const std::string& path, std::string_view record) {
  const auto bytes = std::make_shared<const std::string>(record);
  of_master::OpenAppend open{store_path(path)};
  std::optional<AppendLease> lease;
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = leases_.find(open.path); known != leases_.end()) lease = known->second;
  }
  for (int failures = 0;; lease.reset()) {
    if (!lease) {
      lease = channel_->ask_master(open);
      const std::lock_guard lock(mutex_);
      if (leases_.size() > 1000) leases_.clear();
      leases_[open.path] = *lease;
    }
    const Reply reply = channel_->exchange(lease->ranks.at(0), of_disk::Append{*lease}, bytes);
    if (!reply.fault) return lease->index * chunk_size() + reply.as<std::uint32_t>();
    open.ended = lease->chunk.version;
    open.same_chunk = reply.fault == Fault::expired;
    if (reply.fault != Fault::full && !open.same_chunk && ++failures == most_append_tries) {
      throw ServiceError(Fault::failed, fmt::format("cannot append to {}: {}",
                                                    quote(store_name(open.path)), reply.bytes));
    }
  }
}

}  // namespace mr::detail::chunks
