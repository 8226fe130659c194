// How the store's files are named.
#pragma once

#include "base/fs/file_system.hpp"

namespace mr::detail {

inline bool in_store(std::string_view path) { return scheme_of(path) == store_scheme; }
// "/a/b", or "" for the root, of store:/a/b, /a/b or a/b. Refuses what would lead outside.
std::string store_path(std::string_view text);
// "store:/a/b"
inline std::string store_name(std::string_view path) {
  return std::string(store_scheme).append(path.empty() ? "/" : path);
}

}  // namespace mr::detail
