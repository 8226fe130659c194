#pragma once

#include <cstdint>
#include <span>

#include "base/fs/file_cache.hpp"
#include "sort/run_format.hpp"
#include "sort/segment.hpp"

namespace mr::detail {

// Reads a segment pair by pair. No byte is parsed before its block's checksum has held.
class SegmentReader {
 public:
  // `buffer` has read_slack and holds the segment's largest block, unless that is in memory.
  SegmentReader(const Segment& segment, std::span<char> buffer, FileCache& files)
      : order(std::uint64_t{segment.origin.task} << 32U | segment.run),
        merged_(segment.merged),
        next_(buffer.data()),
        block_end_(next_),
        filled_(next_),
        buffer_(buffer),
        segment_(&segment),
        files_(&files) {
    if (!segment.is_in_memory()) return;
    next_ = block_end_ = segment.extents[0].memory;
    filled_ = next_ + segment.size;
    extent_ = 1;
  }

  // False at the end. Throws LostData.
  bool next() {
    if (next_ == block_end_ && !next_block()) return false;
    const char* at = next_;
    shared = load_varint(at) - 1;
    suffix_size = load_varint(at);
    value_size = load_varint(at);
    suffix = at;
    value = at + suffix_size;
    next_ = value + value_size;
    // A CPU follows only a few dozen streams by itself, and a merge may have thousands.
    __builtin_prefetch(next_ + 64);
    __builtin_prefetch(next_ + 128);
    if (merged_) [[unlikely]] {
      order = std::uint64_t{load_varint(value)} << 32U;
      order |= load_varint(value);
      value_size = static_cast<std::uint32_t>(next_ - value);
    }
    return true;
  }

  // Passes over what is left of this block and checks the next. False at the end.
  bool next_block();

  // The current pair.
  std::uint64_t order;  // among equal keys
  const char* suffix = nullptr;
  const char* value = nullptr;
  std::uint32_t shared = 0;
  std::uint32_t suffix_size = 0;
  std::uint32_t value_size = 0;

 private:
  static std::uint32_t load_varint(const char*& at) {
    std::uint32_t number = static_cast<std::uint8_t>(*at++);
    if (number < 0x80) [[likely]] {
      return number;
    }
    number &= 0x7fU;
    for (unsigned shift = 7;; shift += 7) {
      const std::uint32_t byte = static_cast<std::uint8_t>(*at++);
      number |= (byte & 0x7fU) << shift;
      if (byte < 0x80) return number;
    }
  }

  bool have(std::size_t bytes);
  [[noreturn]] void fail() const;

  bool merged_;
  const char* next_;
  const char* block_end_;
  const char* filled_;
  std::span<char> buffer_;
  const Segment* segment_;
  FileCache* files_;
  std::size_t extent_ = 0;
  std::uint64_t extent_used_ = 0;
};

}  // namespace mr::detail
