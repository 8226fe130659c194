#pragma once

#include <atomic>
#include <mutex>

#include "store/paths.hpp"
#include "store/protocol.hpp"
#include "store/server/disk.hpp"

namespace mr::detail::chunks {

// The store's files, for any thread of one process. Paths may have the prefix store:.
class Client final : public FileSystem, public std::enable_shared_from_this<Client> {
 public:
  // With no `disk`, it watches this node's by itself.
  Client(std::shared_ptr<RpcChannel> channel, Layout layout, Rank rank,
         std::shared_ptr<WatchedDisk> disk = nullptr);

  std::string normal_path(const std::string& path) override { return store_name(store_path(path)); }
  std::string real_path(const std::string& path) override { return normal_path(path); }
  std::optional<FileStatus> find_status(const std::string& path) override;
  std::vector<DirectoryEntry> list(const std::string& path, bool with_status) override;
  std::unique_ptr<OpenFile> open(const std::string& path, const FileStatus* expected) override;
  std::optional<Placement> placement(const std::string& path, const FileStatus& expected,
                                     std::uint64_t offset) override;
  // Each change is atomic, and durable when the call returns.
  void write(const std::string& path, std::string_view bytes, mode_t mode) override;
  void rename(const Renames& renames) override;
  void discard(const std::string& path, const std::string& trash) override;
  void upload(const std::string& local_path, const std::string& path);
  // In order. Their paths are the catalog's own.
  void change(std::vector<Operation> operations);

  // Gives the bytes of a chunk that is being written. It may be asked for them again.
  using Fill = std::function<void(std::uint32_t offset, std::span<char> to)>;
  // 0 replicas is the store's default. The chunk is in no file until the master is told.
  ChunkRef write_chunk(std::uint32_t size, const Fill& fill, std::uint32_t replicas,
                       const std::vector<DiskId>& neighbours = {});
  // The same for several, which together should be about a piece. None may be empty.
  std::vector<ChunkRef> write_small_chunks(const std::vector<std::string>& contents,
                                           std::uint32_t replicas, std::vector<DiskId> neighbours);
  // As ChunkFile::read, from the first replica that can be. `local` keeps this node's open.
  // Returns false if none can.
  bool read_chunk(const ChunkRef& chunk, std::uint32_t offset, std::span<char> to,
                  std::shared_ptr<const ChunkFile>& local);
  bool reads_locally(const ChunkRef& chunk) const;
  // Tells the master that `server` failed on a replica, or with chunk 0 could not write its disk.
  void report_bad_replica(ChunkId chunk, Rank server, const Reply& failure);
  // Returns the record's offset in the file.
  std::uint64_t append(const std::string& path, std::string_view record);

  // With the chunk at `index` among its own, if the file has one.
  std::shared_ptr<const Located> locate(const std::string& path, std::uint64_t index,
                                        const FileStatus* expected);

  std::uint64_t chunk_size() const { return layout_.config.chunk_size; }
  RpcChannel& channel() const { return *channel_; }
  const Layout& layout() const { return layout_; }
  Rank rank() const { return rank_; }
  WatchedDisk& disk() const { return *disk_; }
  // Tells the master if the disk hangs.
  void on_own_disk(void (Disk::*call)() const);
  DiskId own_disk() const { return layout_.disk_of_rank[rank_]; }
  // This rank, if it has the disk; else one that lives, if any does.
  Rank rank_for(DiskId disk) const;

 private:
  std::vector<DiskId> send_chunk(const ChunkRef& chunk, const Fill& fill, std::string& problem);
  ChunkRef add_replicas(ChunkRef written, const Fill& fill, std::uint32_t replicas,
                        const std::vector<DiskId>& neighbours);
  void write_file(const std::string& path, std::uint64_t size,
                  const std::function<void(std::uint64_t, std::span<char>)>& fill);

  std::shared_ptr<RpcChannel> channel_;
  Layout layout_;
  Rank rank_;
  std::shared_ptr<WatchedDisk> disk_;
  std::vector<std::atomic<bool>> has_hung_;  // by disk; such a one is read last

  std::mutex mutex_;  // for what follows
  std::map<std::pair<std::string, std::uint64_t>, std::shared_ptr<const Located>> located_;
  std::map<std::string, AppendLease> leases_;
};

inline std::shared_ptr<Client> mounted_client() {
  return std::static_pointer_cast<Client>(mounted_store());
}

FileStatus to_status(const Entry& entry);

}  // namespace mr::detail::chunks
