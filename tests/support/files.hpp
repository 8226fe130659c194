#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "base/fs/file.hpp"
#include "base/host/machine.hpp"
#include "format/input/input.hpp"

namespace mr::test {

class TemporaryDirectory {
 public:
  TemporaryDirectory() { detail::make_directory(path_); }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { detail::remove_tree(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return detail::join(path_, name); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() /
                      ("mr-test-" + std::to_string(detail::random_number()));
};

inline detail::InputFile write_file(const std::string& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  const auto status = detail::status_of(path);
  return {path, status.size, status.modified_ns};
}

}  // namespace mr::test
