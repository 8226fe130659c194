#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "store/client/client.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::size_t pieces_in_flight = 4;
constexpr int most_append_tries = 20;

}  // namespace

// Returns the disks that took it all.
std::vector<DiskId> Client::send_chunk(const ChunkRef& chunk, const Fill& fill,
                                       std::string& problem) {
  std::map<DiskId, Rank> takers;
  for (const DiskId disk : chunk.disks) takers[disk] = rank_for(disk);
  std::deque<std::pair<DiskId, std::future<Reply>>> sent;
  const auto collect = [&](std::size_t down_to) {
    for (; sent.size() > down_to; sent.pop_front()) {
      const DiskId disk = sent.front().first;
      const Reply reply = line_->wait(sent.front().second);
      if (!reply.fault || !takers.contains(disk)) continue;
      problem = reply.answer;
      report_bad_replica(0, takers[disk], reply);
      takers.erase(disk);
    }
  };
  for (std::uint32_t offset = 0; offset < chunk.length && !takers.empty(); offset += piece_size) {
    const auto piece =
        std::make_shared<std::string>(std::min(piece_size, chunk.length - offset), '\0');
    fill(offset, *piece);
    const DiskRequest write = of_disk::Write{chunk, offset, offset + piece->size() == chunk.length};
    for (const auto& [disk, rank] : takers)
      sent.emplace_back(disk, line_->start(rank, write, piece));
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
  ChunkRef written{{}, size};
  std::string problem = "the nodes' disks are full, or do not answer";
  for (std::size_t tries = 0; tries <= layout_.disk_of_rank.size() + ranks_of_disk_.size();
       ++tries) {
    const ChunkRef more =
        line_->ask_master(of_master::Allocate{written, replicas, neighbours, own_disk()});
    written.id = more.id;
    const std::vector<DiskId> took = send_chunk(more, fill, problem);
    written.disks.insert(written.disks.end(), took.begin(), took.end());
    if (took.size() == more.disks.size()) break;
  }
  if (written.disks.empty())
    throw StoreError(Fault::failed, "no node can take a chunk: " + problem);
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
  line_->ask_master(std::move(create));
}

void Client::write(const std::string& path, std::string_view bytes) {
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
      lease = line_->ask_master(open);
      const std::lock_guard lock(mutex_);
      if (leases_.size() > 1000) leases_.clear();
      leases_[open.path] = *lease;
    }
    const Reply reply = line_->exchange(lease->ranks.at(0), Append{*lease}, bytes);
    if (!reply.fault) return lease->index * chunk_size() + reply.as<std::uint32_t>();
    open.ended = lease->chunk.version;
    if (reply.fault != Fault::full && ++failures == most_append_tries) {
      throw StoreError(Fault::failed, fmt::format("cannot append to {}: {}",
                                                  quote(store_name(open.path)), reply.answer));
    }
  }
}

}  // namespace mr::detail::chunks
