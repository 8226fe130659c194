// Paths on any file system: the shared one, or the chunk store for those that start with store:/.
// Whatever fails throws IoError. These calls see what other nodes have done, whatever this node has
// cached.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/wire.hpp"

namespace mr::detail {

struct FileStatus {
  enum class Kind { regular, directory, other };
  Kind kind = Kind::other;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // ctime, which no program can set
  std::pair<dev_t, ino_t> identity;
  uid_t owner = 0;
  bool owner_may_read = true;
  bool owner_may_write = true;
  bool whole = true;  // false if a chunk has no replica
};

struct DirectoryEntry {
  std::string name;
  bool is_link = false;
  std::optional<FileStatus> status;  // empty if it cannot be had; status_of() tells why
};

// The nodes, sorted, that hold the next `size` bytes of a file.
struct Placement {
  std::uint64_t size = 0;
  std::vector<std::string> nodes;
};

// A file that is open for reading. For one thread at a time.
class OpenFile {
 public:
  explicit OpenFile(std::string path) : path_(std::move(path)) {}
  virtual ~OpenFile() = default;

  const std::string& path() const { return path_; }
  virtual FileStatus status() const = 0;
  // Returns less than `size` only at the end of the file.
  std::size_t read_at(std::uint64_t offset, char* to, std::size_t size) const;
  void read_exactly(std::uint64_t offset, char* to, std::size_t size) const;

 protected:
  virtual std::size_t read(std::uint64_t offset, char* to, std::size_t size) const = 0;

  std::string path_;
};

using Renames = std::vector<std::pair<std::string, std::string>>;

// Any thread may call.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // The spelling under which a job records a path.
  virtual std::string normal_path(const std::string& path) = 0;
  // Absolute, and with no link in it.
  virtual std::string real_path(const std::string& path) = 0;
  // Follows links. Empty if there is nothing at `path`, and errno then says why.
  virtual std::optional<FileStatus> find_status(const std::string& path) = 0;
  // In byte order.
  virtual std::vector<DirectoryEntry> list(const std::string& path, bool with_status) = 0;
  // What is cached of the file is used only if it has the `expected` size and time.
  virtual std::unique_ptr<OpenFile> open(const std::string& path, const FileStatus* expected) = 0;
  // Empty if every node reads the file equally well.
  virtual std::optional<Placement> placement(const std::string& /*path*/,
                                             const FileStatus& /*expected*/,
                                             std::uint64_t /*offset*/) {
    return std::nullopt;
  }

  // The bytes are durable when it returns.
  virtual void write(const std::string& path, std::string_view bytes, mode_t mode) = 0;
  // In order, and each atomic. They are durable after sync_directory().
  virtual void rename(const Renames& renames) = 0;
  virtual void sync_directory(const std::string& /*path*/) {}
  // Makes a file or a tree go at once. It may pass through `trash`, on the shared file system.
  virtual void discard(const std::string& path, const std::string& trash) = 0;
};

inline constexpr std::string_view store_scheme = "store:";
// Empty for a path that the operating system understands.
inline std::string_view scheme_of(std::string_view path) {
  return path.starts_with("store:/") ? store_scheme : "";
}

// Refuses a path in a store that is not mounted.
std::shared_ptr<FileSystem> file_system_of(const std::string& path);
[[noreturn]] void refuse_unmounted(std::string_view path);
// Null unmounts.
void mount_store(std::shared_ptr<FileSystem> store);
std::shared_ptr<FileSystem> mounted_store();

std::string join(std::string_view directory, std::string_view name);
std::string parent_of(const std::string& path);
std::string absolute_path(const std::string& path);

inline std::optional<FileStatus> find_status(const std::string& path) {
  return file_system_of(path)->find_status(path);
}
FileStatus status_of(const std::string& path);
inline bool exists(const std::string& path) { return find_status(path).has_value(); }

std::vector<std::string> list_directory(const std::string& path);
std::vector<std::string> list_if_there(const std::string& directory);
// Each name is looked up once, and not along its whole path.
inline std::vector<DirectoryEntry> list_with_status(const std::string& path) {
  return file_system_of(path)->list(path, true);
}

std::string read_file(const std::string& path);
// Empty if it is not: for what a running job may remove at any moment.
std::string read_file_if_there(const std::string& path);
inline void write_synced(const std::string& path, std::string_view bytes, mode_t mode = 0666) {
  file_system_of(path)->write(path, bytes, mode);
}
inline void sync_directory(const std::string& path) { file_system_of(path)->sync_directory(path); }

// Names files that are not whole, and says what to do.
std::string lost_files_message(const std::vector<std::string>& names);

class ReadObserver {
 public:
  virtual ~ReadObserver() = default;
  virtual void on_read(const std::string& path, std::uint64_t offset, std::string_view bytes) = 0;
};
// It is shown all that the calling thread reads from an OpenFile. Null for none.
void observe_reads(ReadObserver* observer);

// The bytes that have been read from files with a placement, on this node and from others.
struct ReadTally {
  std::uint64_t local = 0;
  std::uint64_t remote = 0;
  MR_FIELDS(local, remote)
};
// Of the calling thread.
ReadTally& read_tally();

}  // namespace mr::detail
