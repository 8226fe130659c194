// Paths that start with store:/ are in the chunk store. The calls of file.hpp that look, list and
// read, and rename_paths and write_synced, pass them on to the one that is mounted.
#pragma once

#include <memory>

#include "base/fs/file.hpp"
#include "base/wire.hpp"

namespace mr::detail {

inline constexpr std::string_view store_prefix = "store:";
inline bool in_store(std::string_view path) { return path.starts_with("store:/"); }

// "/a/b", or "" for the root, of store:/a/b, /a/b or a/b. Refuses what would lead outside.
std::string store_path(std::string_view text);
// "store:/a/b"
std::string store_name(std::string_view path);

// Names the files, and says what to do.
std::string lost_files_message(const std::vector<std::string>& names);

// For one thread at a time.
class StoredFile {
 public:
  virtual ~StoredFile() = default;
  virtual FileStatus status() const = 0;
  virtual std::size_t read_at(std::uint64_t offset, char* to, std::size_t size) = 0;
  virtual std::vector<std::string> nodes_at(std::uint64_t offset) = 0;
};

// Any thread may call. Each change is atomic, and durable when the call returns.
class Volume {
 public:
  virtual ~Volume() = default;
  virtual std::uint64_t chunk_size() const = 0;
  virtual std::optional<FileStatus> find_status(const std::string& path) = 0;
  virtual std::vector<std::string> list(const std::string& path) = 0;
  // What is cached of the file is used if it has the `expected` size and time.
  virtual std::unique_ptr<StoredFile> open(const std::string& path, const FileStatus* expected) = 0;
  virtual void write(const std::string& path, std::string_view bytes) = 0;
  virtual void upload(const std::string& local_path, const std::string& path) = 0;
  virtual void rename(const Renames& renames) = 0;
  virtual void remove(const std::string& path) = 0;
};

[[noreturn]] void refuse_unmounted(std::string_view path);
// Null unmounts.
void mount_volume(std::shared_ptr<Volume> volume);
// Refuses `path` if none is mounted.
std::shared_ptr<Volume> volume_for(std::string_view path);
std::shared_ptr<Volume> mounted_volume();

// What has been read from the store.
struct ReadTally {
  std::uint64_t local = 0;
  std::uint64_t remote = 0;
  MR_FIELDS(local, remote)
};
// Of the calling thread.
ReadTally& read_tally();

}  // namespace mr::detail
