// What a walk that follows symbolic links must guard against.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/fs/file.hpp"

namespace mr::detail {

using FileIdentity = decltype(FileStatus::identity);

// The directories of one walk.
class DirectoryVisits {
 public:
  // With `once`, a link is not followed to a directory that has been visited.
  explicit DirectoryVisits(bool once) : once_(once) {}

  // Whether to go into it; if so, call leave() after. Refuses a link that makes a loop.
  bool enter(const std::string& path, const FileStatus& status, bool is_link);
  void leave() { ancestors_.pop_back(); }

 private:
  bool once_;
  std::vector<FileIdentity> ancestors_;
  std::map<FileIdentity, std::string> first_paths_;
};

// Of several paths that lead to one file, which to drop: all but the first with the fewest links.
// Hard links are files of their own.
std::vector<bool> find_repeats(const std::vector<FileIdentity>& identities,
                               const std::function<std::string(std::size_t)>& path_of);

}  // namespace mr::detail
