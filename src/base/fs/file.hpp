// Files and directories. Whatever fails throws IoError. On a shared file system these calls see
// what other nodes have done, whatever this node has cached.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
  bool whole = true;  // in the store: every chunk has a replica
};

class StoredFile;

class File {
 public:
  // `expected` lets the store use what it has cached of that very file.
  static File open(const std::string& path, const FileStatus* expected = nullptr);
  // One that is there, to read and to write at offsets.
  static File change(const std::string& path);
  static File create(const std::string& path, mode_t mode = 0666);
  static File append(const std::string& path, mode_t mode = 0666);

  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)),
        path_(std::move(other.path_)),
        stored_(std::move(other.stored_)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(path_, other.path_);
    std::swap(stored_, other.stored_);
    return *this;
  }
  ~File();

  const std::string& path() const { return path_; }
  FileStatus status() const;

  // Returns less than `size` only at the end of the file.
  std::size_t read_at(std::uint64_t offset, char* to, std::size_t size) const;
  void read_exactly(std::uint64_t offset, char* to, std::size_t size) const;
  // Only what the kernel can give without waiting for a device, which may be nothing.
  std::size_t read_cached_at(std::uint64_t offset, char* to, std::size_t size) const;

  void write(std::string_view bytes);
  void write_at(std::uint64_t offset, std::string_view bytes);
  // Until it is closed. False only if another holds it.
  bool try_lock() const;
  // Starts the disk on what has been written, so that a later sync has little left to wait for.
  void start_writeback() const;
  void sync();
  // A network file system may report a failed write only here.
  void close();

 private:
  File(std::string path, int flags, mode_t mode, std::string_view action);

  File(std::string path, std::shared_ptr<StoredFile> stored)
      : path_(std::move(path)), stored_(std::move(stored)) {}

  int descriptor_ = -1;
  std::string path_;
  std::shared_ptr<StoredFile> stored_;
};

class ReadObserver {
 public:
  virtual ~ReadObserver() = default;
  virtual void on_read(const std::string& path, std::uint64_t offset, std::string_view bytes) = 0;
};
// It is shown all that the calling thread reads from a File. Null for none.
void observe_reads(ReadObserver* observer);

std::string join(std::string_view directory, std::string_view name);
std::string parent_of(const std::string& path);

// Follows links. Empty if there is nothing at `path`.
std::optional<FileStatus> find_status(const std::string& path);
FileStatus status_of(const std::string& path);
inline bool exists(const std::string& path) { return find_status(path).has_value(); }

// In byte order.
std::vector<std::string> list_directory(const std::string& path);
std::vector<std::string> list_if_there(const std::string& directory);

struct DirectoryEntry {
  std::string name;
  bool is_link = false;
  std::optional<FileStatus> status;  // empty if it cannot be had; status_of() tells why
};
// In byte order. Each name is looked up once, and not along its whole path.
std::vector<DirectoryEntry> list_with_status(const std::string& path);

// False if it was there already.
bool make_directory(const std::string& path, mode_t mode = 0777);
// The same, but it fails if another user has made it.
bool make_private_directory(const std::string& path);
void make_directories(const std::string& path);

void rename_path(const std::string& from, const std::string& to);
using Renames = std::vector<std::pair<std::string, std::string>>;
// In order. All are in the store, or none.
void rename_paths(const Renames& renames);
void sync_file(const std::string& path);
void sync_directory(const std::string& path);

// Removes a file or an empty directory, if it can.
bool try_remove(const std::string& path) noexcept;
// Removes all it can, and follows no link.
void remove_tree(const std::string& path) noexcept;

std::string read_file(const std::string& path);
// Empty if it is not: for what a running job may remove at any moment.
std::string read_file_if_there(const std::string& path);
void write_synced(const std::string& path, std::string_view bytes, mode_t mode = 0666);
// Writes `staged` and renames it to `path`, so that a crash leaves the old file or the new, whole.
void replace_file(const std::string& path, const std::string& staged, std::string_view bytes,
                  mode_t mode = 0666);

}  // namespace mr::detail
