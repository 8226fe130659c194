// One replica: a header, a checksum for each block, then the bytes as they are. See
// docs/formats.md.
#pragma once

#include <span>

#include "base/fs/file.hpp"
#include "store/types.hpp"

namespace mr::detail::chunks {

// What is wrong with the file's contents throws ServiceError.
class ChunkFile {
 public:
  ChunkFile(File file, const Config& config, ChunkId id);

  // Writes the header of a new file.
  void set_version(Version version);
  Version version() const;

  // `offset` is at the start of a block, and `to` reaches the end of one or of the chunk.
  void read(std::uint32_t offset, std::span<char> to) const;
  // The same if the kernel holds it all in memory, so it never waits for the disk.
  bool read_if_cached(std::uint32_t offset, std::span<char> to) const;
  // The same holds for `bytes`, which must follow what the file has.
  void write(std::uint32_t offset, std::string_view bytes);
  // After the first `offset` bytes, in place of whatever follows them; then synced. A kill or a
  // power cut at any moment leaves those whole.
  void append(std::uint32_t offset, std::string_view bytes);
  void sync();

  File& file() { return file_; }

 private:
  struct Sum {
    std::uint64_t checksum = 0;
    std::uint64_t size = 0;
  };

  Sum sum_of(std::uint32_t block, std::string_view bytes) const;
  void write_sums(std::uint32_t offset, std::string_view bytes);
  bool try_read(std::uint32_t offset, std::span<char> to, bool only_cached) const;
  std::size_t read_at(std::uint64_t offset, std::span<char> to, bool only_cached = false) const;
  void write_at(std::uint64_t offset, std::string_view bytes);
  std::string header_for(Version version) const;
  [[noreturn]] void fail(const char* why) const;

  File file_;
  std::uint64_t store_;
  ChunkId id_;
  std::uint64_t data_start_;
};

}  // namespace mr::detail::chunks
