// All that the ranks of a store ask of each other. File data never goes to or from the master.
#pragma once

#include "rpc/rpc_channel.hpp"
#include "store/master/replica_manager.hpp"

namespace mr::detail::chunks {

struct Layout {
  Config config;
  std::string launch;
  double timeout = 30;
  std::vector<DiskId> disk_of_rank;
  std::vector<std::string> node_of_rank;
  std::vector<std::vector<Rank>> ranks_of_disk;
  std::string directory;  // of its metadata, in full
  MR_FIELDS(config, launch, timeout, disk_of_rank, node_of_rank, ranks_of_disk, directory)

  // A rank that is alive and has the disk, if there is one. Rank 0 is the last choice, and `turn`
  // spreads callers over the others.
  Rank server_of(DiskId disk, RpcChannel& channel, std::size_t turn = 0) const {
    const auto& ranks = ranks_of_disk.at(disk);
    for (std::size_t step = 0; step < ranks.size(); ++step) {
      const Rank rank = ranks[(turn + step) % ranks.size()];
      if (rank != 0 && !channel.is_lost(rank)) return rank;
    }
    return ranks.front();
  }
};

struct Located {
  Entry entry;
  ChunkId first_chunk = 0;  // tells it from a file that replaces it
  std::uint64_t index = 0;  // of the first of `chunks`
  std::vector<ChunkRef> chunks;
  MR_FIELDS(entry, first_chunk, index, chunks)
};

// The right of one rank, the first, to order the appends to a file's last chunk.
struct AppendLease {
  std::string path;
  std::uint64_t index = 0;
  ChunkName chunk;  // with the lease's own version
  Version least = 0;
  std::uint32_t length = 0;  // when it was granted
  std::vector<Rank> ranks;
  MR_FIELDS(path, index, chunk, least, length, ranks)
};

struct Health {
  std::uint64_t files = 0;
  std::uint64_t chunks = 0;
  std::uint64_t short_of_replicas = 0;
  std::uint64_t lost_chunks = 0;  // among those
  std::vector<std::string> lost;  // files
  ReplicaManager::Tally tally;
  MR_FIELDS(files, chunks, short_of_replicas, lost_chunks, lost, tally)
};

namespace of_master {

struct GetConfig {
  using Answer = Layout;  // with no ranks yet
  MR_FIELDS()
};

// Answered once every disk has reported.
struct Join {
  using Answer = Layout;
  std::string node;
  bool has_disk = false;
  std::optional<Rank> first_on_disk;
  std::string problem;  // why it could not claim it
  MR_FIELDS(node, has_disk, first_on_disk, problem)
};

struct Find {
  using Answer = std::optional<Entry>;
  std::string path;
  MR_FIELDS(path)
};

struct List {
  using Answer = std::vector<Entry>;
  std::string path;
  bool recursive = false;
  MR_FIELDS(path, recursive)
};

// Some chunks from `index` on; then the small files that follow it, which are likely to be next.
struct Locate {
  using Answer = std::vector<Located>;
  std::string path;
  std::uint64_t index = 0;
  MR_FIELDS(path, index)
};

// More disks for `chunk`, or with id 0 for a new one.
struct Allocate {
  using Answer = ChunkRef;
  ChunkRef chunk;
  std::uint32_t replicas = 0;
  std::vector<DiskId> neighbours;  // where the file before it went
  DiskId own = no_disk;
  MR_FIELDS(chunk, replicas, neighbours, own)
};

struct Create {
  std::string path;
  std::int64_t modified_ns = 0;
  std::uint32_t replicas = 0;
  std::vector<ChunkRef> chunks;
  MR_FIELDS(path, modified_ns, replicas, chunks)
};

// A rename, a join or a removal.
struct Change {
  Operation operation;
  MR_FIELDS(operation)
};

struct ReportBadReplica {
  ChunkId chunk = 0;  // or 0, if the disk cannot be written
  DiskId disk = 0;
  Rank server = 0;  // through which it was tried
  Fault fault = Fault::failed;
  std::string message;
  MR_FIELDS(chunk, disk, server, fault, message)
};

struct OpenAppend {
  using Answer = AppendLease;
  std::string path;
  Version ended = 0;        // a lease that takes no more records
  bool same_chunk = false;  // nothing is wrong with its chunk
  MR_FIELDS(path, ended, same_chunk)
};

struct Appended {
  std::string path;
  Version lease = 0;
  std::uint32_t length = 0;
  MR_FIELDS(path, lease, length)
};

// The chunks of each disk.
struct ListReplicas {
  using Answer = std::vector<std::vector<ChunkRef>>;
  MR_FIELDS()
};
// Answered once all that can be mended and balanced has been.
struct Repair {
  using Answer = Health;
  MR_FIELDS()
};

// Answered once every rank that lives has asked this or Leave.
struct Barrier {
  MR_FIELDS()
};

struct Farewell {
  std::optional<std::pair<Status, std::string>> failure;  // the first
  std::vector<Rank> lost;
  bool hurry = false;
  MR_FIELDS(failure, lost, hurry)
};

// Answered once every rank that lives has asked it, and the replicas have been restored.
struct Leave {
  using Answer = Farewell;
  std::optional<std::pair<Status, std::string>> failure;
  bool hurry = false;  // restore nothing
  MR_FIELDS(failure, hurry)
};

}  // namespace of_master

namespace of_disk {

struct DiskReport {
  std::optional<LogPosition> seen;  // before this heartbeat
  std::string node;                 // that noted it
  std::uint64_t free = 0;
  bool recovered = false;  // from a hang that this rank saw
  MR_FIELDS(seen, node, free, recovered)
};
// The disk notes how far the log has come, by which a later launch can tell a rollback.
struct DiskHeartbeat {
  std::optional<LogPosition> position;
  MR_FIELDS(position)
};
// Answered with a vector of ChunkName.
struct ListChunks {
  MR_FIELDS()
};
struct Read {
  ChunkName chunk;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  MR_FIELDS(chunk, offset, size)
};
struct Write {
  ChunkName chunk;
  std::uint32_t offset = 0;
  bool last = false;
  MR_FIELDS(chunk, offset, last)
};
// The bulk has all their bytes, in order.
struct WriteWhole {
  std::vector<ChunkRef> chunks;
  MR_FIELDS(chunks)
};
struct Extend {
  ChunkName chunk;
  Version least = 0;
  std::uint32_t offset = 0;
  MR_FIELDS(chunk, least, offset)
};
struct Remove {
  std::vector<ChunkName> chunks;
  MR_FIELDS(chunks)
};
// The disk fetches a replica from another. Answered with a ReplicaManager::Copied.
struct Copy {
  ChunkRef chunk;
  MR_FIELDS(chunk)
};
// The disk reads its replicas, and reports the bad ones to the master.
struct Verify {
  std::vector<ChunkRef> chunks;
  MR_FIELDS(chunks)
};
// To the holder of the lease. Answered with the record's offset in the chunk, in 32 bits.
struct Append {
  AppendLease lease;
  MR_FIELDS(lease)
};

}  // namespace of_disk

}  // namespace mr::detail::chunks
