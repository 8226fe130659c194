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

// A file that is written from start to end, and read by path. It may hold one map output after
// another. If scratch fills up, what has not been kept moves to a file in the overflow directory.
// If nothing was kept, it is removed on destruction.
class SpillFile {
 public:
  SpillFile(const SpillSpace& space, std::string name);
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  void write(std::string_view bytes);
  void close();
  // Keeps the file up to `end`, if that is further than before, and takes back the rest. size()
  // then starts again from 0. The bytes may have been written by a forked child.
  void keep_to(std::uint64_t end);

  // The string stays at one address, and is final after close().
  const std::string& path() const { return path_; }
  const SpillSpace& space() const { return space_; }
  const std::string& name() const { return name_; }
  std::uint64_t start() const { return start_; }
  std::uint64_t size() const { return size_; }

 private:
  void create_in(const std::string& directory);
  bool write_to_scratch(std::string_view bytes);
  void move_to_overflow();

  const SpillSpace& space_;
  std::string name_;
  std::string path_;
  std::optional<File> file_;
  std::uint64_t start_ = 0;  // the bytes before it are kept
  std::uint64_t size_ = 0;
  bool overflowed_ = false;
};

}  // namespace mr::detail
