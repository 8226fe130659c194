// Files and directories of the operating system. Whatever fails throws IoError. On a shared file
// system these calls see what other nodes have done, whatever this node has cached.
#pragma once

#include "base/fs/file_system.hpp"

namespace mr::detail {

class File final : public OpenFile {
 public:
  static File open(const std::string& path);
  // One that is there, to read and to write at offsets.
  static File change(const std::string& path);
  static File create(const std::string& path, mode_t mode = 0666);
  static File append(const std::string& path, mode_t mode = 0666);

  File(File&& other) noexcept
      : OpenFile(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(path_, other.path_);
    return *this;
  }
  ~File() override;

  FileStatus status() const override;
  // Unlike NFS, FUSE keeps a cached size at open, and ends reads there. This refreshes a wrong one.
  void expect_size(std::uint64_t size) const;
  // Only what the kernel can give without waiting for a device, which may be nothing.
  std::size_t read_cached_at(std::uint64_t offset, char* to, std::size_t size) const;

  void write(std::string_view bytes);
  void write_at(std::uint64_t offset, std::string_view bytes);
  // Cuts it to this size, and writes on from there. Returns how far it had been written.
  std::uint64_t truncate(std::uint64_t size);
  // Until it is closed. False only if another holds it.
  bool try_lock() const;
  // Starts the disk on what has been written, so that a later sync has little left to wait for.
  void start_writeback() const;
  // Frees the page cache of what has reached the disk in this range.
  void free_cache(std::uint64_t offset, std::uint64_t size) const;
  // True of ext4 and XFS.
  bool is_on_local_disk() const;
  void sync();
  // Takes away its owner's right to write. A process that has it open sees that in status().
  void make_read_only() const;
  // A network file system may report a failed write only here.
  void close();

 private:
  File(std::string path, int flags, mode_t mode, std::string_view action);
  std::size_t read(std::uint64_t offset, char* to, std::size_t size) const override;

  int descriptor_ = -1;
};

// False if it was there already.
bool make_directory(const std::string& path, mode_t mode = 0777);
// The same, but it fails if another user has made it.
bool make_private_directory(const std::string& path);
void make_directories(const std::string& path);

void rename_path(const std::string& from, const std::string& to);
// Gives a file a second name. False if that is taken.
bool link_file(const std::string& from, const std::string& to);
void sync_file(const std::string& path);

// Removes a file or an empty directory, if it can.
bool try_remove(const std::string& path) noexcept;
// Removes all it can, and follows no link.
void remove_tree(const std::string& path) noexcept;

// Writes `staged` and renames it to `path`, so that a crash leaves the old file or the new, whole.
void replace_file(const std::string& path, const std::string& staged, std::string_view bytes,
                  mode_t mode = 0666);

}  // namespace mr::detail
