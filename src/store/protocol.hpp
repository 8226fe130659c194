// All that the ranks of a store ask of each other. Each request names the type of its answer. File
// data travels beside a request or an answer, as its bulk, and never to or from the master.
#pragma once

#include <variant>

#include "store/master/replica_manager.hpp"

namespace mr::detail::chunks {

struct Nothing {
  MR_FIELDS()
};

struct Layout {
  Config config;
  std::string launch;
  double timeout = 30;
  std::vector<DiskId> disk_of_rank;
  std::vector<std::string> node_of_rank;
  MR_FIELDS(config, launch, timeout, disk_of_rank, node_of_rank)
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

// A range of a file outside the store, and the file in the store that it is, or is part of.
struct Transfer {
  std::string local;
  std::string stored;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t file_size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // of a source that is put in several pieces
  MR_FIELDS(local, stored, offset, size, file_size, modified_ns, changed_ns)
};

namespace of_master {

struct Hello {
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
  using Answer = Nothing;
  std::string path;
  std::int64_t modified_ns = 0;
  std::uint32_t replicas = 0;
  std::vector<ChunkRef> chunks;
  MR_FIELDS(path, modified_ns, replicas, chunks)
};

// A rename, a join or a removal.
struct Change {
  using Answer = Nothing;
  Operation operation;
  MR_FIELDS(operation)
};

struct ReportBadReplica {
  using Answer = Nothing;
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
  Version ended = 0;  // a lease that failed, or whose chunk is full
  MR_FIELDS(path, ended)
};

struct Appended {
  using Answer = Nothing;
  std::string path;
  Version lease = 0;
  std::uint32_t length = 0;
  MR_FIELDS(path, lease, length)
};

struct Holdings {
  using Answer = std::vector<ChunkRef>;
  DiskId disk = 0;
  MR_FIELDS(disk)
};

// Answered once all that can be mended and balanced has been.
struct Settle {
  using Answer = Health;
  MR_FIELDS()
};

// Answered once every rank that lives has asked this or Leave.
struct Barrier {
  using Answer = Nothing;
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
  std::optional<LogPosition> mark;  // before this visit
  std::string node;                 // that noted it
  std::uint64_t free = 0;
  bool recovered = false;  // from a hang that this rank saw
  MR_FIELDS(mark, node, free, recovered)
};

struct DiskHeartbeat {
  using Answer = DiskReport;
  std::optional<LogPosition> mark;
  MR_FIELDS(mark)
};

struct Report {
  using Answer = std::vector<ChunkName>;
  MR_FIELDS()
};

struct Read {
  using Answer = Nothing;
  ChunkName chunk;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  MR_FIELDS(chunk, offset, size)
};

struct Write {
  using Answer = Nothing;
  ChunkName chunk;
  std::uint32_t offset = 0;
  bool last = false;
  MR_FIELDS(chunk, offset, last)
};

struct Extend {
  using Answer = Nothing;
  ChunkName chunk;
  Version least = 0;
  std::uint32_t offset = 0;
  MR_FIELDS(chunk, least, offset)
};

struct Remove {
  using Answer = Nothing;
  std::vector<ChunkName> chunks;
  MR_FIELDS(chunks)
};

}  // namespace of_disk

// Of the holder of a lease. The answer is the offset in the chunk.
struct Append {
  using Answer = std::uint32_t;
  AppendLease lease;
  MR_FIELDS(lease)
};

// Work for which a rank is itself a client.
namespace errand {

struct Copy {
  using Answer = ReplicaManager::Copied;
  ChunkRef chunk;
  MR_FIELDS(chunk)
};

struct Verify {
  using Answer = Nothing;
  std::vector<ChunkRef> chunks;
  MR_FIELDS(chunks)
};

struct Put {
  using Answer = Nothing;
  std::vector<Transfer> transfers;
  std::uint32_t replicas = 0;
  MR_FIELDS(transfers, replicas)
};

struct Get {
  using Answer = Nothing;
  std::vector<Transfer> transfers;
  MR_FIELDS(transfers)
};

// The answer has the stored paths of those whose bytes differ.
struct Compare {
  using Answer = std::vector<std::string>;
  std::vector<Transfer> transfers;
  MR_FIELDS(transfers)
};

}  // namespace errand

using MasterRequest =
    std::variant<of_master::Hello, of_master::Join, of_master::Find, of_master::List,
                 of_master::Locate, of_master::Allocate, of_master::Create, of_master::Change,
                 of_master::ReportBadReplica, of_master::OpenAppend, of_master::Appended,
                 of_master::Holdings, of_master::Settle, of_master::Barrier, of_master::Leave>;
using DiskRequest = std::variant<of_disk::DiskHeartbeat, of_disk::Report, of_disk::Read,
                                 of_disk::Write, of_disk::Extend, of_disk::Remove>;
using TransferRequest =
    std::variant<errand::Copy, errand::Verify, errand::Put, errand::Get, errand::Compare>;
using Request = std::variant<MasterRequest, DiskRequest, Append, TransferRequest>;

}  // namespace mr::detail::chunks
