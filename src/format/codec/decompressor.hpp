#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/budget.hpp"
#include "base/fs/file_system.hpp"
#include "format/codec/compression.hpp"

namespace mr::detail {

// Fills the span with the next bytes of something, and returns less than its size only at the end.
using ReadNext = std::function<std::size_t(std::span<char>)>;

inline ReadNext read_from(const OpenFile& file, std::uint64_t offset) {
  return [&file, offset](std::span<char> out) mutable {
    const std::size_t size = file.read_at(offset, out.data(), out.size());
    offset += size;
    return size;
  };
}

// Reads a compressed file: any number of frames, with padding between them and after them.
class Decompressor {
 public:
  // The file is `head` and then what `rest` gives. `compression` is what it is taken to be.
  Decompressor(Compression compression, std::string_view head, ReadNext rest, const Budget& budget);
  Decompressor(const AccessPoint& point, const OpenFile& file, const Budget& budget);

  // As ReadNext. Throws CodecError.
  std::size_t read(std::span<char> out);
  // Drops the data up to an access point at this byte of the file or soon after; or else up to the
  // end, whose point it then returns. Only a new Decompressor can go on from there.
  AccessPoint pass_to(std::uint64_t byte);
  Compression compression() const { return compression_; }
  // Of the next data.
  std::uint64_t offset() const { return offset_; }

 private:
  void want(std::size_t size);
  void skip(std::uint64_t size);
  bool start_frame();
  void step(std::span<char>& out);
  std::uint64_t consumed() const { return buffered_to_ - unread_.size(); }

  Compression compression_;
  ReadNext rest_;
  std::size_t window_memory_;
  Buffer buffer_;
  std::string_view unread_;
  std::uint64_t buffered_to_;  // the offset in the file at which unread_ ends
  std::uint64_t offset_ = 0;

  std::unique_ptr<Codec> frame_;  // null between frames
  bool in_bgzf_ = false;
  bool frame_has_data_ = false;
};

}  // namespace mr::detail
