#include "base/fs/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <thread>

#include "base/errors.hpp"
#include "base/fs/name_cache.hpp"
#include "base/fs/system_calls.hpp"
#include "base/fs/volume.hpp"

namespace mr::detail {
namespace {

thread_local ReadObserver* read_observer = nullptr;

std::int64_t nanoseconds(const statx_timestamp& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// What the file system's server has now, and not what this node has cached. Sets errno if empty.
std::optional<FileStatus> current_status(int directory, const char* name, int flags,
                                         bool* is_link = nullptr) {
  struct statx raw {};
  if (statx(directory, name, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &raw) != 0)
    return std::nullopt;
  if (is_link != nullptr) *is_link = S_ISLNK(raw.stx_mode);
  using Kind = FileStatus::Kind;
  return FileStatus{.kind = S_ISREG(raw.stx_mode)   ? Kind::regular
                            : S_ISDIR(raw.stx_mode) ? Kind::directory
                                                    : Kind::other,
                    .size = raw.stx_size,
                    .modified_ns = nanoseconds(raw.stx_mtime),
                    .changed_ns = nanoseconds(raw.stx_ctime),
                    .identity = {makedev(raw.stx_dev_major, raw.stx_dev_minor), raw.stx_ino},
                    .owner = raw.stx_uid,
                    .owner_may_read = (raw.stx_mode & S_IRUSR) != 0};
}

bool seems_absent() { return errno == ENOENT || errno == ESTALE; }

// Makes a system call on names that another node may have made since this one last looked.
template <class Call, class... Paths>
auto past_name_cache(Call call, const Paths&... paths) {
  const auto result = call();
  if (result >= 0 || !seems_absent()) return result;
  (refresh_path(paths), ...);
  return call();
}

template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

[[noreturn]] void fail(std::string_view action, const std::string& path) {
  const int code = errno;
  throw IoError(action, path, code);
}

}  // namespace

File::File(std::string path, int flags, mode_t mode, std::string_view action)
    : path_(std::move(path)) {
  descriptor_ = past_name_cache(
      [&] { return uninterrupted([&] { return system_calls().open(path_, flags, mode); }); },
      path_);
  if (descriptor_ < 0) fail(action, path_);
}

File File::open(const std::string& path, const FileStatus* expected) {
  if (in_store(path)) return {path, volume_for(path)->open(path, expected)};
  File file(path, O_RDONLY, 0, "read");
  // Unlike NFS, FUSE keeps a cached size at open, and ends reads there.
  struct stat cached {};
  if (expected != nullptr && fstat(file.descriptor_, &cached) == 0 &&
      static_cast<std::uint64_t>(cached.st_size) != expected->size) {
    file.status();
  }
  return file;
}

File File::change(const std::string& path) { return {path, O_RDWR, 0, "write"}; }

File File::create(const std::string& path, mode_t mode) {
  return {path, O_WRONLY | O_CREAT | O_TRUNC, mode, "create"};
}

File File::append(const std::string& path, mode_t mode) {
  return {path, O_WRONLY | O_CREAT | O_APPEND, mode, "write"};
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

FileStatus File::status() const {
  if (stored_) return stored_->status();
  const auto status = current_status(descriptor_, "", AT_EMPTY_PATH);
  if (!status) fail("read", path_);
  return *status;
}

std::size_t File::read_at(std::uint64_t offset, char* to, std::size_t size) const {
  std::size_t done = stored_ ? stored_->read_at(offset, to, size) : 0;
  while (!stored_ && done < size) {
    const ssize_t got = uninterrupted([&] {
      return pread(descriptor_, to + done, size - done, static_cast<off_t>(offset + done));
    });
    if (got < 0) fail("read", path_);
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  if (read_observer != nullptr) read_observer->on_read(path_, offset, {to, done});
  return done;
}

void File::read_exactly(std::uint64_t offset, char* to, std::size_t size) const {
  if (read_at(offset, to, size) == size) return;
  // This node may have cached the size from before another appended.
  if (status().size < offset + size || read_at(offset, to, size) != size)
    throw IoError("read", path_, ENODATA);
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put =
        uninterrupted([&] { return system_calls().write(descriptor_, path_, bytes); });
    if (put < 0) fail("write", path_);
    bytes.remove_prefix(static_cast<std::size_t>(put));
  }
}

void File::write_at(std::uint64_t offset, std::string_view bytes) {
  if (lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) fail("write", path_);
  write(bytes);
}

std::size_t File::read_cached_at(std::uint64_t offset, char* to, std::size_t size) const {
  const iovec piece{to, size};
  const ssize_t got = preadv2(descriptor_, &piece, 1, static_cast<off_t>(offset), RWF_NOWAIT);
  return got < 0 ? 0 : static_cast<std::size_t>(got);
}

bool File::try_lock() const {
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void File::start_writeback() const { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

void File::sync() {
  if (uninterrupted([&] { return system_calls().fsync(descriptor_, path_); }) != 0) {
    fail("sync", path_);
  }
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail("write", path_);
}

void observe_reads(ReadObserver* observer) { read_observer = observer; }

std::string join(std::string_view directory, std::string_view name) {
  std::string path(directory);
  if (!path.ends_with('/')) path += '/';
  return path += name;
}

std::string parent_of(const std::string& path) {
  const auto parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent.string();
}

std::optional<FileStatus> find_status(const std::string& path) {
  if (in_store(path)) return volume_for(path)->find_status(path);
  auto status = current_status(AT_FDCWD, path.c_str(), 0);
  if (!status && seems_absent()) {
    refresh_absent_name(path);
    status = current_status(AT_FDCWD, path.c_str(), 0);
  }
  if (!status && !seems_absent() && errno != ENOTDIR) fail("read", path);
  return status;
}

FileStatus status_of(const std::string& path) {
  const auto status = find_status(path);
  if (!status) throw IoError("read", path, in_store(path) ? ENOENT : errno);
  return *status;
}

std::vector<std::string> list_directory(const std::string& path) {
  if (in_store(path)) return volume_for(path)->list(path);
  std::vector<std::string> names;
  const auto list = [&] {
    names.clear();
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    errno = error.value();
    return error ? -1 : 0;
  };
  if (past_name_cache(list, path) != 0) fail("list", path);
  std::sort(names.begin(), names.end());
  return names;
}

std::vector<std::string> list_if_there(const std::string& directory) {
  try {
    return list_directory(directory);
  } catch (const IoError& error) {
    if (!error.is_gone()) throw;
    return {};
  }
}

std::vector<DirectoryEntry> list_with_status(const std::string& path) {
  std::vector<DirectoryEntry> entries;
  for (std::string& name : list_directory(path)) entries.push_back({std::move(name)});
  if (in_store(path)) return entries;
  const int directory = ::open(path.c_str(), O_PATH | O_CLOEXEC);
  for (DirectoryEntry& entry : entries) {
    entry.status =
        current_status(directory, entry.name.c_str(), AT_SYMLINK_NOFOLLOW, &entry.is_link);
    if (entry.is_link) entry.status.reset();
  }
  ::close(directory);
  return entries;
}

bool make_directory(const std::string& path, mode_t mode) {
  if (past_name_cache([&] { return system_calls().mkdir(path, mode); }, path) == 0) return true;
  if (errno != EEXIST) fail("create", path);
  return false;
}

bool make_private_directory(const std::string& path) {
  if (make_directory(path, 0700)) return true;
  if (status_of(path).owner != geteuid()) throw IoError("use", path, EPERM);
  return false;
}

void make_directories(const std::string& path) {
  if (exists(path)) return;
  if (const auto parent = parent_of(path); parent != path) make_directories(parent);
  make_directory(path);
}

void rename_path(const std::string& from, const std::string& to) {
  if (past_name_cache([&] { return system_calls().rename(from, to); }, from, to) != 0)
    fail("rename", from);
}

void rename_paths(const Renames& renames) {
  if (!renames.empty() && in_store(renames[0].first))
    return volume_for(renames[0].first)->rename(renames);
  for (const auto& [from, to] : renames) rename_path(from, to);
}

void sync_file(const std::string& path) { File::open(path).sync(); }

void sync_directory(const std::string& path) {
  if (in_store(path)) return;
  try {
    sync_file(path);
  } catch (const IoError& error) {
    // fsync(2): these mean that the file system has no such operation for a directory.
    if (error.code() != EINVAL && error.code() != ENOTSUP) throw;
  }
}

bool try_remove(const std::string& path) noexcept {
  return past_name_cache([&] { return system_calls().remove(path); }, path) == 0;
}

void remove_tree(const std::string& path) noexcept {
  refresh_absent_name(path);
  std::error_code ignored;
  // remove_all stops at the first entry that another rank has removed before it. And NFS and FUSE
  // keep a removed file under a hidden name until they have heard that it is closed.
  for (int round = 0; round < 8; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2 * round * round));
    std::filesystem::remove_all(path, ignored);
    if (!ignored) return;
  }
}

std::string read_file(const std::string& path) {
  const File file = File::open(path);
  std::string bytes;
  // Files under /proc and /sys do not tell their size.
  for (std::size_t step = file.status().size + 4096;; step *= 2) {
    const std::size_t before = bytes.size();
    bytes.resize(before + step);
    bytes.resize(before + file.read_at(before, bytes.data() + before, step));
    if (bytes.size() < before + step) return bytes;
  }
}

std::string read_file_if_there(const std::string& path) {
  try {
    return read_file(path);
  } catch (const IoError& error) {
    if (!error.is_gone()) throw;
    return {};
  }
}

void replace_file(const std::string& path, const std::string& staged, std::string_view bytes,
                  mode_t mode) {
  write_synced(staged, bytes, mode);
  rename_path(staged, path);
  sync_directory(parent_of(path));
}

void write_synced(const std::string& path, std::string_view bytes, mode_t mode) {
  if (in_store(path)) return volume_for(path)->write(path, bytes);
  File file = File::create(path, mode);
  file.write(bytes);
  file.sync();
  file.close();
}

}  // namespace mr::detail
