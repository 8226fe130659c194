#pragma once

#include "base/fs/file_cache.hpp"

namespace mr::detail {

// Reads ranges of files, and keeps the last. So after one large read, small ones inside it cost no
// system call. It belongs to one thread.
class ReadCache {
 public:
  bool holds(const std::string& path, std::uint64_t offset, std::size_t size) const {
    return offset >= offset_ && offset + size <= offset_ + size_ && path == path_;
  }
  // The view lasts until a call that is not inside what is kept.
  std::string_view read(const std::string& path, std::uint64_t offset, std::size_t size) {
    if (!holds(path, offset, size)) {
      size_ = 0;
      if (bytes_.size() < size) bytes_.resize(size);
      files.read(path, offset, bytes_.data(), size);
      path_ = path;
      offset_ = offset;
      size_ = size;
    }
    return {bytes_.data() + (offset - offset_), size};
  }

  FileCache files{nullptr};

 private:
  std::string path_;
  std::uint64_t offset_ = 0;
  std::size_t size_ = 0;
  std::string bytes_;
};

}  // namespace mr::detail
