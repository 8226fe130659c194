#include "base/fs/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <sys/stat.h>
#include <cerrno>
#include <filesystem>
#include <thread>

#include "base/errors.hpp"
#include "base/fs/name_cache.hpp"
#include "base/fs/system_calls.hpp"

namespace mr::detail {
namespace {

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
    : OpenFile(std::move(path)) {
  descriptor_ = past_name_cache(
      [&] { return uninterrupted([&] { return system_calls().open(path_, flags, mode); }); },
      path_);
  if (descriptor_ < 0) fail(action, path_);
}

File File::open(const std::string& path) { return {path, O_RDONLY, 0, "read"}; }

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

void File::expect_size(std::uint64_t size) const {
  struct stat cached {};
  if (fstat(descriptor_, &cached) == 0 && static_cast<std::uint64_t>(cached.st_size) != size)
    status();
}

FileStatus File::status() const {
  const auto status = current_status(descriptor_, "", AT_EMPTY_PATH);
  if (!status) fail("read", path_);
  return *status;
}

std::size_t File::read(std::uint64_t offset, char* to, std::size_t size) const {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t got = uninterrupted([&] {
      return pread(descriptor_, to + done, size - done, static_cast<off_t>(offset + done));
    });
    if (got < 0) fail("read", path_);
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  return done;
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

std::uint64_t File::truncate(std::uint64_t size) {
  const off_t before = lseek(descriptor_, 0, SEEK_CUR);
  const auto end = static_cast<off_t>(size);
  if (before != end && (ftruncate(descriptor_, end) != 0 || lseek(descriptor_, end, SEEK_SET) < 0))
    fail("write", path_);
  return static_cast<std::uint64_t>(before);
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

void File::free_cache(std::uint64_t offset, std::uint64_t size) const {
  posix_fadvise(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size),
                POSIX_FADV_DONTNEED);
}

bool File::is_on_local_disk() const {
  struct statfs mount {};
  return fstatfs(descriptor_, &mount) == 0 &&
         (mount.f_type == EXT4_SUPER_MAGIC || mount.f_type == XFS_SUPER_MAGIC);
}

void File::sync() {
  if (uninterrupted([&] { return system_calls().fsync(descriptor_, path_); }) != 0) {
    fail("sync", path_);
  }
}

void File::make_read_only() const {
  struct stat before {};
  if (fstat(descriptor_, &before) != 0 || fchmod(descriptor_, before.st_mode & 0555U) != 0)
    fail("change", path_);
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail("write", path_);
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

bool link_file(const std::string& from, const std::string& to) {
  if (past_name_cache([&] { return link(from.c_str(), to.c_str()); }, from, to) == 0) return true;
  if (errno != EEXIST) fail("create", to);
  return false;
}

void sync_file(const std::string& path) { File::open(path).sync(); }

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

void replace_file(const std::string& path, const std::string& staged, std::string_view bytes,
                  mode_t mode) {
  write_synced(staged, bytes, mode);
  rename_path(staged, path);
  sync_directory(parent_of(path));
}

}  // namespace mr::detail
