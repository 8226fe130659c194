#pragma once

#include <fmt/format.h>

#include "base/fs/file.hpp"
#include "base/host/machine.hpp"

namespace mr::detail {

// A private directory, which is removed with this object.
class TemporaryDirectory {
 public:
  TemporaryDirectory(const std::string& parent, std::string_view prefix)
      : path_(join(parent, fmt::format("{}{:016x}", prefix, random_number()))) {
    make_directory(path_, 0700);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { remove_tree(path_); }

  const std::string& path() const { return path_; }

 private:
  const std::string path_;
};

}  // namespace mr::detail
