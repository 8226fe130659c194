#include "base/fs/name_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <filesystem>

namespace mr::detail {
namespace {

std::string directory_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// False if the name's directory is itself absent.
bool refresh_name(const std::filesystem::path& path) {
  const std::string directory = directory_of(path);
  // NFS checks a directory when it is opened, and forgets its names if it has changed.
  const int opened = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (opened < 0 && (errno == ENOENT || errno == ESTALE)) return false;
  if (opened >= 0) close(opened);
  // FUSE asks again only for a name that is about to be made. This call always fails, since a
  // directory cannot have a hard link. A symbolic link to one can, hence the dot.
  [[maybe_unused]] const int refused = link((directory + "/.").c_str(), path.c_str());
  return true;
}

}  // namespace

void refresh_absent_name(const std::string& path) noexcept {
  if (refresh_name(path) || directory_of(path) == path) return;
  refresh_absent_name(directory_of(path));
  refresh_name(path);
}

void refresh_path(const std::string& path) noexcept {
  std::filesystem::path so_far;
  for (const auto& name : std::filesystem::path(path)) {
    if (!refresh_name(so_far /= name)) return;
  }
}

std::optional<FileStatus> current_status(int directory, const char* name, int flags,
                                         bool* is_link) {
  struct statx raw {};
  if (statx(directory, name, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &raw) != 0)
    return std::nullopt;
  if (is_link != nullptr) *is_link = S_ISLNK(raw.stx_mode);
  const auto nanoseconds = [](auto& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  using Kind = FileStatus::Kind;
  return FileStatus{.kind = S_ISREG(raw.stx_mode)   ? Kind::regular
                            : S_ISDIR(raw.stx_mode) ? Kind::directory
                                                    : Kind::other,
                    .size = raw.stx_size,
                    .modified_ns = nanoseconds(raw.stx_mtime),
                    .changed_ns = nanoseconds(raw.stx_ctime),
                    .identity = {makedev(raw.stx_dev_major, raw.stx_dev_minor), raw.stx_ino},
                    .owner = raw.stx_uid,
                    .owner_may_read = (raw.stx_mode & S_IRUSR) != 0,
                    .owner_may_write = (raw.stx_mode & S_IWUSR) != 0};
}

}  // namespace mr::detail
