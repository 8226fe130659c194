#pragma once

#include "store/master/disk_monitor.hpp"

namespace mr::detail::chunks {

// Answers the clients' requests about files: it finds them, places new chunks, and grants leases
// for appends. It belongs to the master's thread, which holds each answer back until the log is
// synced.
class FileService {
 public:
  FileService(Journal& journal, DiskMonitor& disks, const Layout& layout, Notice notice)
      : journal_(journal), disks_(disks), layout_(layout), notice_(std::move(notice)) {}

  std::optional<Entry> serve(const of_master::Find& find);
  std::vector<Entry> serve(const of_master::List& list);
  std::vector<Located> serve(const of_master::Locate& locate);
  ChunkRef serve(const of_master::Allocate& allocate);
  void serve(const of_master::Create& create);
  void serve(const of_master::Change& change);
  void serve(const of_master::ReportBadReplica& report) { disks_.note(report); }
  AppendLease serve(const of_master::OpenAppend& open);
  void serve(const of_master::Appended& appended);
  std::vector<std::vector<ChunkRef>> serve(const of_master::ListReplicas& /*list*/);

  // A chunk takes no appends while its replicas change.
  void end_leases_on(const std::set<ChunkId>& chunks);
  // Once no rank will write any more.
  void end_writes();
  // All chunks and versions below this number have been written whole.
  std::uint64_t written_below();

 private:
  Entry with_wholeness(Entry entry);
  std::vector<DiskId> place(std::uint32_t replicas, std::uint32_t size,
                            ReplicaManager::Preference preferred, std::span<const DiskId> taken);
  void end_leases_below(const std::string& path);

  Journal& journal_;
  Catalog& catalog_ = journal_.catalog();
  DiskMonitor& disks_;
  ReplicaManager& replicas_ = disks_.replicas();
  const Layout& layout_;
  const Notice notice_;
  std::map<std::string, AppendLease> leases_;
  std::map<ChunkId, ChunkRef> being_written_;  // with every disk that each was given
  bool told_of_few_disks_ = false;
};

}  // namespace mr::detail::chunks
