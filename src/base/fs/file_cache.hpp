#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>

#include "base/errors.hpp"
#include "base/fs/file.hpp"
#include "base/host/limits.hpp"

namespace mr::detail {

// Keeps a few files open for reading, so that any number can be read under a low `ulimit -n`.
// It belongs to one thread, and a file lasts until the next call.
class FileCache {
 public:
  const File& open(const std::string& path) {
    if (const auto found = files_.find(path); found != files_.end()) return found->second;
    if (files_.size() >= capacity_) files_.erase(files_.begin());
    try {
      return files_.emplace(path, File::open(path)).first->second;
    } catch (const IoError& error) {
      if (error.code() != EMFILE || files_.empty()) throw;
      capacity_ = (files_.size() + 1) / 2;
      files_.clear();
      return open(path);
    }
  }

 private:
  // The shuffle and a merge each have one, and MPI and user code need files too.
  static std::size_t share_of_limit() {
    static const std::size_t share = std::clamp<std::uint64_t>(open_file_limit() / 16, 1, 64);
    return share;
  }

  std::size_t capacity_ = share_of_limit();
  std::unordered_map<std::string, File> files_;
};

}  // namespace mr::detail
