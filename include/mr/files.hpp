// Files for a job's own code to read, on the shared file system or in the store alike.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace mr {
namespace detail {
class OpenFile;
}

// Reads any range of a file, as it is stored. For one thread at a time.
class RandomAccessFile {
 public:
  // Throws mr::Error if it cannot be opened.
  explicit RandomAccessFile(const std::string& path);

  // When it was opened.
  std::uint64_t size() const { return size_; }
  // Shorter only where it would pass size().
  std::string read(std::uint64_t offset, std::size_t size) const;

 private:
  std::shared_ptr<const detail::OpenFile> file_;
  std::uint64_t size_ = 0;
};

struct ListedFile {
  std::string path;
  std::uint64_t size = 0;
  std::uint64_t estimated_size = 0;  // once it is decompressed
};

// The files that a job would read if this file, directory or glob were its input, in that order.
std::vector<ListedFile> list_files(const std::string& input);

// Writes files, or a job's output, to standard output: decompressed, with record files as text, and
// with the header of CSV parts once.
void print_files(const std::vector<std::string>& inputs);

}  // namespace mr
