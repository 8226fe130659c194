#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <unordered_map>

#include "base/errors.hpp"
#include "base/fs/file.hpp"
#include "base/host/limits.hpp"

namespace mr::detail {

// Keeps a few files open for reading, so that any number can be read under a low `ulimit -n`.
// It belongs to one thread.
class FileCache {
 public:
  // `reads` is raised before and after each read, so that another thread can see one hang.
  explicit FileCache(std::atomic<std::uint64_t>* reads = nullptr) : reads_(reads) {}

  void read(const std::string& path, std::uint64_t offset, char* to, std::size_t size) {
    const auto count = [](std::atomic<std::uint64_t>* reads) { ++*reads; };
    if (reads_ != nullptr) count(reads_);
    const std::unique_ptr<std::atomic<std::uint64_t>, decltype(count)> at_end(reads_);
    open(path).read_exactly(offset, to, size);
  }

 private:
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

  // The shuffle and a merge each have one, and MPI and user code need files too.
  static std::size_t share_of_limit() {
    static const std::size_t share = std::clamp<std::uint64_t>(open_file_limit() / 16, 1, 64);
    return share;
  }

  std::atomic<std::uint64_t>* reads_;
  std::size_t capacity_ = share_of_limit();
  std::unordered_map<std::string, File> files_;
};

}  // namespace mr::detail
