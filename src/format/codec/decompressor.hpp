#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/budget.hpp"
#include "format/codec/compression.hpp"

namespace mr::detail {

// Fills the span with the next bytes of something, and returns less than its size only at the end.
using ReadNext = std::function<std::size_t(std::span<char>)>;

// Reads a compressed file: any number of frames, with padding between them and after them.
class Decompressor {
 public:
  // The file is `head` and then what `rest` gives. `compression` is what it is taken to be.
  Decompressor(Compression compression, std::string_view head, ReadNext rest, const Budget& budget);

  // As ReadNext. Throws CodecError.
  std::size_t read(std::span<char> out);
  Compression compression() const { return compression_; }

 private:
  void want(std::size_t size);
  void skip(std::uint64_t size);
  bool start_frame();

  Compression compression_;
  ReadNext rest_;
  std::size_t window_memory_;
  Buffer buffer_;
  std::string_view unread_;
  std::uint64_t buffered_to_;  // the offset in the file at which unread_ ends

  std::unique_ptr<Codec> frame_;  // null between frames
  bool in_bgzf_ = false;
  bool frame_has_data_ = false;
};

}  // namespace mr::detail
