// A node of a shared file system remembers for up to a minute what a name stood for, and that a
// name did not exist (`lookupcache` in nfs(5)). These calls make it ask the server again.
#pragma once

#include <cerrno>
#include <string>

#include "base/fs/file_system.hpp"

namespace mr::detail {

// For a name that seems absent: from the nearest directory above it that is there.
void refresh_absent_name(const std::string& path) noexcept;

// Every name on the way to `path`, since another node may have moved a directory above it.
void refresh_path(const std::string& path) noexcept;

inline bool seems_absent() { return errno == ENOENT || errno == ESTALE; }

// Makes a system call on names that another node may have made since this one last looked.
template <class Call, class... Paths>
auto past_name_cache(Call call, const Paths&... paths) {
  const auto result = call();
  if (result >= 0 || !seems_absent()) return result;
  (refresh_path(paths), ...);
  return call();
}

// What the file system's server has now, and not what this node has cached. Sets errno if empty.
std::optional<FileStatus> current_status(int directory, const char* name, int flags,
                                         bool* is_link = nullptr);

}  // namespace mr::detail
