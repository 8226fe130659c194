#pragma once

#include <optional>

#include "base/fs/file_system.hpp"
#include "format/codec/compression.hpp"

namespace mr::detail {

// Finds the frames of BGZF and zstd, and the blocks of bzip2, without decompressing them.
class FrameWalk {
 public:
  struct Frame {
    std::uint64_t end = 0;
    std::optional<std::uint64_t> data_size;  // if its header or trailer says
  };

  FrameWalk(const OpenFile& file, std::uint64_t size, Compression compression)
      : file_(file), size_(size), compression_(compression) {}

  // Empty if none starts at this byte, or it is cut short or too long to be worth following.
  std::optional<Frame> frame_at(std::uint64_t start) const;
  // The first place in the range that looks like an access point. Its offset is 0.
  std::optional<AccessPoint> guess_point(std::uint64_t begin, std::uint64_t end) const;

 private:
  std::string read(std::uint64_t offset, std::size_t size) const;
  std::optional<Frame> zstd_frame_at(std::uint64_t start) const;
  std::optional<AccessPoint> guess_bzip2_block(std::uint64_t begin, std::uint64_t end) const;

  const OpenFile& file_;
  const std::uint64_t size_;
  const Compression compression_;
};

}  // namespace mr::detail
