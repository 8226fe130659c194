#pragma once

#include "base/fs/file_system.hpp"

namespace mr::detail {

// All that the operating system has mounted: local disks, NFS and Lustre.
class PosixFileSystem final : public FileSystem {
 public:
  std::string normal_path(const std::string& path) override { return path; }
  std::string real_path(const std::string& path) override;
  std::optional<FileStatus> find_status(const std::string& path) override;
  std::vector<DirectoryEntry> list(const std::string& path, bool with_status) override;
  std::unique_ptr<OpenFile> open(const std::string& path, const FileStatus* expected) override;
  void write(const std::string& path, std::string_view bytes, mode_t mode) override;
  void rename(const Renames& renames) override;
  void sync_directory(const std::string& path) override;
  void discard(const std::string& path, const std::string& trash) override;
};

}  // namespace mr::detail
