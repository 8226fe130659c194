// The namespace and the file-to-chunk map, with no files, MPI or clock. It changes only by
// operations, which are what the log holds. A directory exists while a file is below it.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <variant>

#include "store/types.hpp"

namespace mr::detail::chunks {

// The log stores these by their place in Operation, and their fields in order: add only at the end.
// A flag is a byte, since not every byte of a log would be a valid bool.
namespace op {

struct Begin {
  LogPosition launch;
  MR_FIELDS(launch)
};

// Each of these three replaces a file that is at its `path`.
struct Create {
  std::string path;
  std::int64_t modified_ns = 0;
  std::uint8_t replicas = 0;
  std::uint8_t appended = 0;
  std::vector<std::pair<ChunkId, std::uint32_t>> chunks;  // and their lengths
  MR_FIELDS(path, modified_ns, replicas, appended, chunks)
};

struct Rename {
  std::string from;
  std::string path;
  MR_FIELDS(from, path)
};

// The files become one. All but the last must end at the end of a chunk.
struct Join {
  std::vector<std::string> sources;
  std::string path;
  MR_FIELDS(sources, path)
};

struct Remove {
  std::string path;
  MR_FIELDS(path)
};

// The file's last chunk is longer now, or it has a new last chunk.
struct Grow {
  std::string path;
  std::int64_t modified_ns = 0;
  ChunkName chunk;
  std::uint32_t length = 0;
  MR_FIELDS(path, modified_ns, chunk, length)
};

// The disks have seen more than the log holds; or the user has accepted that.
struct RolledBack {
  std::uint8_t suspected = 0;
  MR_FIELDS(suspected)
};

}  // namespace op

using Operation =
    std::variant<op::Begin, op::Create, op::Rename, op::Join, op::Remove, op::Grow, op::RolledBack>;

struct Chunk {
  Version version = 0;
  std::uint32_t length = 0;
  std::uint8_t wanted = 0;
  // Never stored: the disks report these.
  std::uint8_t count = 0;
  std::array<DiskId, most_replicas + 4> places{};

  std::span<const DiskId> disks() const { return {places.data(), count}; }
};

struct FileRecord {
  std::int64_t modified_ns = 0;
  std::uint8_t replicas = 0;
  bool appended = false;
  std::vector<ChunkId> chunks;
};

class Catalog {
 public:
  Config config;
  std::vector<LogPosition> launches;  // each with the sequence number that it began at
  bool rolled_back = false;
  std::map<std::string, FileRecord> files;
  std::unordered_map<ChunkId, Chunk> chunks;

  using Freed = std::vector<std::pair<ChunkId, Chunk>>;
  // Throws ServiceError, and then has changed nothing.
  Freed apply(const Operation& operation);

  std::optional<Entry> find(const std::string& path) const;
  // A file lists itself. In byte order of path.
  std::vector<Entry> list(const std::string& path, bool recursive) const;
  // Throws ServiceError if it is absent or a directory.
  const FileRecord& file(const std::string& path) const;
  Entry entry_of(const std::string& path, const FileRecord& file) const;
  void require_absent(const std::string& path) const;

  bool knows_epoch(std::uint64_t epoch) const;
  // Whether the log, which ends at `sequence`, reaches as far as a disk has been told.
  bool reaches(const LogPosition& seen, std::uint64_t sequence) const;

 private:
  using Files = std::map<std::string, FileRecord>;
  std::pair<Files::const_iterator, Files::const_iterator> below(const std::string& path) const;
  void require_room_for(const std::string& path, bool directory) const;
  void require_new_chunk(const std::string& path, ChunkId id) const;
  void require_length(const std::string& path, std::uint32_t length, bool is_last) const;
  void place(const std::string& path, FileRecord file, Freed& freed);
  void release(const FileRecord& file, Freed& freed);

  void carry_out(const op::Begin& begin, Freed& freed);
  void carry_out(const op::Create& create, Freed& freed);
  void carry_out(const op::Rename& rename, Freed& freed);
  void carry_out(const op::Join& join, Freed& freed);
  void carry_out(const op::Remove& remove, Freed& freed);
  void carry_out(const op::Grow& grow, Freed& freed);
  void carry_out(const op::RolledBack& rollback, Freed& freed);
};

[[noreturn]] void fail_absent(const std::string& path);

}  // namespace mr::detail::chunks
