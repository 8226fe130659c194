#include "base/fs/posix_file_system.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.hpp"
#include "base/executor.hpp"
#include "base/fs/file.hpp"
#include "base/fs/name_cache.hpp"

namespace mr::detail {

std::string PosixFileSystem::real_path(const std::string& path) {
  return std::filesystem::canonical(path);
}

std::optional<FileStatus> PosixFileSystem::find_status(const std::string& path) {
  auto status = current_status(AT_FDCWD, path.c_str(), 0);
  if (!status && seems_absent()) {
    refresh_absent_name(path);
    status = current_status(AT_FDCWD, path.c_str(), 0);
  }
  if (!status && !seems_absent() && errno != ENOTDIR) throw IoError("read", path, errno);
  return status;
}

std::vector<DirectoryEntry> PosixFileSystem::list(const std::string& path, bool with_status) {
  std::vector<DirectoryEntry> entries;
  const auto read_names = [&] {
    entries.clear();
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      entries.push_back({entry->path().filename()});
    }
    errno = error.value();
    return error ? -1 : 0;
  };
  if (past_name_cache(read_names, path) != 0) throw IoError("list", path, errno);
  std::ranges::sort(entries, {}, &DirectoryEntry::name);
  if (!with_status) return entries;
  const int directory = ::open(path.c_str(), O_PATH | O_CLOEXEC);
  for_each_in_parallel(entries.size(), [&](std::size_t index) {
    auto& [name, is_link, status] = entries[index];
    status = current_status(directory, name.c_str(), AT_SYMLINK_NOFOLLOW, &is_link);
    if (is_link) status.reset();
  });
  ::close(directory);
  return entries;
}

std::unique_ptr<OpenFile> PosixFileSystem::open(const std::string& path,
                                                const FileStatus* expected) {
  auto file = std::make_unique<File>(File::open(path));
  if (expected != nullptr) file->expect_size(expected->size);
  return file;
}

void PosixFileSystem::write(const std::string& path, std::string_view bytes, mode_t mode) {
  File file = File::create(path, mode);
  file.write(bytes);
  file.sync();
  file.close();
}

void PosixFileSystem::rename(const Renames& renames) {
  for (const auto& [from, to] : renames) rename_path(from, to);
}

void PosixFileSystem::sync_directory(const std::string& path) {
  try {
    sync_file(path);
  } catch (const IoError& error) {
    // fsync(2): these mean that the file system has no such operation for a directory.
    if (error.code() != EINVAL && error.code() != ENOTSUP) throw;
  }
}

void PosixFileSystem::discard(const std::string& path, const std::string& trash) {
  rename_path(path, trash);
  remove_tree(trash);
}

}  // namespace mr::detail
