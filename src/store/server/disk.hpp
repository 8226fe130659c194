#pragma once

#include "store/server/chunk_file.hpp"
#include "store/server/disk_watchdog.hpp"

namespace mr::detail::chunks {

// This store's directory on one node. It holds no state, so any thread of any rank there may call.
class Disk {
 public:
  // `launch` is in the name of all that is temporary.
  Disk(Config config, const std::string& launch);

  // The first of this launch's ranks to see the directory: the same for all that share it.
  Rank claim(Rank rank) const;
  bool is_there() const { return exists(directory_); }
  // Also removes what other launches left half done.
  std::vector<ChunkName> inventory() const;
  // What it was last told of the log, and through which node. Empty on a disk that is new, or has
  // been erased.
  std::pair<std::optional<LogPosition>, std::string> last_seen() const;
  void note_seen(const LogPosition& position) const;
  std::uint64_t free_bytes() const;
  const std::string& directory() const { return directory_; }
  const std::string& spool() const { return temporary_; }
  // Again whenever something is written, since the disk may be erased at any time.
  void make_directory() const;
  // Writes a small file there, and reads it back.
  void try_spool() const;
  void clean_up() const;

  // Throws ServiceError if it is absent or stale.
  ChunkFile open(const ChunkName& chunk) const;
  // In order. The chunk appears, whole and synced, with its `last` piece. `writer` is a random
  // number, since a rank that was taken for dead may be writing the same chunk.
  void write(const ChunkName& chunk, std::uint64_t writer, std::uint32_t offset,
             std::string_view bytes, bool last) const;
  // The same for small chunks, whose syncs then overlap. `bytes` has them all, in order.
  void write_whole(std::span<const ChunkRef> chunks, std::uint64_t writer,
                   std::string_view bytes) const;
  // `chunk.version` is that of the lease, and `least` the one that the replica must have already.
  void append(const ChunkName& chunk, Version least, std::uint32_t offset,
              std::string_view bytes) const;
  void remove(const ChunkName& chunk) const;

 private:
  std::string path_of(const ChunkName& chunk) const;
  std::string staged_path(const ChunkName& chunk, std::uint64_t writer) const;
  ChunkFile stage(const ChunkName& chunk, std::uint64_t writer, std::uint32_t offset,
                  std::string_view bytes) const;
  void publish(const ChunkName& chunk, ChunkFile& staged) const;

  Config config_;
  std::string directory_;
  std::string temporary_;
};

// A Disk whose calls fail when it hangs. The threads of a process share one.
class WatchedDisk {
 public:
  WatchedDisk(const Config& config, const std::string& launch, double timeout);

  // `call` takes the Disk, and must own all else that it uses: see DiskWatchdog::run.
  template <class Call>
  auto run(Call call) {
    return watchdog_.run(
        [disk = disk_, call = std::move(call)] { return std::invoke(call, *disk); });
  }
  // As ChunkFile::read. `file` keeps the replica open for the next call.
  void read(const ChunkName& chunk, std::uint32_t offset, std::span<char> to,
            std::shared_ptr<const ChunkFile>& file);

  const std::string& spool() const { return disk_->spool(); }
  DiskWatchdog& watchdog() { return watchdog_; }

 private:
  std::shared_ptr<const Disk> disk_;
  DiskWatchdog watchdog_;
};

}  // namespace mr::detail::chunks
