#include "sort/segment_reader.hpp"

#include <fmt/format.h>

#include "base/checksum.hpp"
#include "base/errors.hpp"

namespace mr::detail {

// Refills the buffer unless it holds `bytes` after the last block; false if it still does not.
bool SegmentReader::have(std::size_t bytes) {
  const auto held = static_cast<std::size_t>(filled_ - block_end_);
  if (held >= bytes || extent_ == segment_->extents.size()) return held >= bytes;
  std::memmove(buffer_.data(), block_end_, held);
  next_ = block_end_ = buffer_.data();
  char* to = buffer_.data() + held;

  char* const end = buffer_.data() + buffer_.size();
  while (to < end && extent_ < segment_->extents.size()) {
    const Extent& extent = segment_->extents[extent_];
    const auto size = std::min(extent.size - extent_used_, static_cast<std::uint64_t>(end - to));
    if (extent.memory != nullptr) {
      std::memcpy(to, extent.memory + extent_used_, size);
    } else {
      try {
        files_->read(*extent.path, extent.offset + extent_used_, to, size);
      } catch (const IoError& error) {
        throw LostData(segment_->origin, error.what());
      }
    }
    to += size;
    extent_used_ += size;
    if (extent_used_ == extent.size) {
      ++extent_;
      extent_used_ = 0;
    }
  }
  filled_ = to;
  return static_cast<std::size_t>(filled_ - block_end_) >= bytes;
}

bool SegmentReader::next_block() {
  if (!have(block_header_size)) {
    if (filled_ != block_end_) fail();
    return false;
  }
  const std::size_t size = load<std::uint32_t>(block_end_);
  const auto sum = load<std::uint64_t>(block_end_ + sizeof(std::uint32_t));
  if (!have(block_header_size + size)) fail();
  next_ = block_end_ + block_header_size;
  block_end_ = next_ + size;
  if (checksum({next_, size}) != sum) fail();
  return true;
}

void SegmentReader::fail() const {
  throw LostData(segment_->origin, fmt::format("the output of map task {} fails its checksum",
                                               segment_->origin.task));
}

}  // namespace mr::detail
