#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fs/file.hpp"
#include "base/shared.hpp"

namespace mr::detail {

// A worker's two private directories for spills. Each is made when first needed, and again if it
// was wiped. Any thread may use it.
struct SpillSpace {
  static constexpr const char* label_name = "owner";

  void make_scratch() const;

  std::string scratch;
  std::string label;     // what a file in it tells later jobs, which remove it once it is abandoned
  std::string overflow;  // for what does not fit on scratch
  std::uint64_t scratch_quota = UINT64_MAX / 2;
  Shared<std::atomic<std::uint64_t>> scratch_used;
};

// A file that is written once and then read by path. If scratch fills up while it is written, it
// moves to the overflow directory. It is removed on destruction, unless kept.
class SpillFile {
 public:
  SpillFile(const SpillSpace& space, std::string name);
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  void write(std::string_view bytes);
  void close();
  void keep(bool kept = true) { kept_ = kept; }

  // The string stays at one address, and is final after close().
  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }

 private:
  void create_in(const std::string& directory);
  bool write_to_scratch(std::string_view bytes);
  void move_to_overflow();
  void release_quota();

  const SpillSpace& space_;
  std::string name_;
  std::string path_;
  std::optional<File> file_;
  std::uint64_t size_ = 0;
  std::uint64_t charged_ = 0;
  bool overflowed_ = false;
  bool kept_ = false;
};

}  // namespace mr::detail
