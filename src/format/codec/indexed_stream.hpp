#pragma once

#include <optional>
#include <string>

#include "format/codec/decompressor.hpp"

namespace mr::detail {

// The decompressed bytes of a file, for a task that reads the split after one access point.
//
// Any offset can be read. That is quick in the split and within `margin` of its ends. What is
// further back is decompressed again, from the point or from the file's start.
class IndexedStream {
 public:
  // A split starts so far after its point, since readers look back for the start of a record.
  static constexpr std::uint64_t margin = 272 * KiB;

  struct Split {
    AccessPoint point;
    std::uint64_t end = 0;
  };

  // `size` is that of all the decompressed bytes.
  IndexedStream(const OpenFile& file, std::uint64_t size, Split split, const Budget& budget)
      : file_(file), size_(size), split_(std::move(split)), budget_(budget) {}

  // The range must be within the size. Throws CodecError.
  void read_at(std::uint64_t offset, std::span<char> out);

 private:
  void start_before(std::uint64_t offset);
  void read_next(std::span<char> out);

  const OpenFile& file_;
  const std::uint64_t size_;
  const Split split_;
  const Budget budget_;
  std::optional<Decompressor> decompressor_;
  std::string recent_;  // the last bytes that it gave, near the ends of the split
};

}  // namespace mr::detail
