// A node of a shared file system remembers for up to a minute what a name stood for, and that a
// name did not exist (`lookupcache` in nfs(5)). These calls make it ask the server again.
#pragma once

#include <string>

namespace mr::detail {

// For a name that seems absent: from the nearest directory above it that is there.
void refresh_absent_name(const std::string& path) noexcept;

// Every name on the way to `path`, since another node may have moved a directory above it.
void refresh_path(const std::string& path) noexcept;

}  // namespace mr::detail
