#include "format/codec/frame_walk.hpp"

#include <array>

#include "base/buffer.hpp"
#include "format/codec/bzip2.hpp"
#include "format/codec/gzip.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

// Most zstd files are one frame, and to follow its blocks is about to read it.
constexpr std::uint64_t longest_walked_frame = 512 * MiB;
constexpr std::size_t search_step = 128 * KiB;

}  // namespace

// Past the end of the file it gives zeros.
std::string FrameWalk::read(std::uint64_t offset, std::size_t size) const {
  std::string bytes(size, '\0');
  file_.read_at(offset, bytes.data(), size);
  return bytes;
}

std::optional<FrameWalk::Frame> FrameWalk::frame_at(std::uint64_t start) const {
  std::optional<Frame> frame;
  if (compression_ == Compression::zstd) frame = zstd_frame_at(start);
  if (compression_ == Compression::gzip) {
    const std::string header = read(start, bgzf_header_size);
    const std::size_t size = load<std::uint16_t>(&header[bgzf_header_size - 2]) + 1;
    if (is_bgzf(header) && size > bgzf_header_size + gzip_trailer_size)
      frame = {start + size, load<std::uint32_t>(read(start + size - 4, 4).data())};
    // A file that lacks its end marker is left to the decompressor, which says so.
    if (frame && frame->end == size_ && frame->data_size != 0) return std::nullopt;
  }
  return frame && frame->end <= size_ ? frame : std::nullopt;
}

// As RFC 8878 lays it out.
std::optional<FrameWalk::Frame> FrameWalk::zstd_frame_at(std::uint64_t start) const {
  const std::string header = read(start, 32);
  if (is_skippable_frame(header)) return Frame{start + 8 + load<std::uint32_t>(&header[4]), 0};
  if (!header.starts_with(zstd_magic)) return std::nullopt;
  const unsigned flags = static_cast<unsigned char>(header[4]);
  const bool is_single_segment = (flags & 0x20U) != 0;
  const std::size_t size_at = (is_single_segment ? 5 : 6) + std::array{0, 1, 2, 4}[flags & 3U];
  const std::size_t size_bytes = std::array{is_single_segment ? 1 : 0, 2, 4, 8}[flags >> 6U];
  Frame frame{start + size_at + size_bytes};
  if (size_bytes > 0) {
    frame.data_size =
        (load<std::uint64_t>(&header[size_at]) & UINT64_MAX >> (64 - 8 * size_bytes)) +
        (size_bytes == 2 ? 256 : 0);
  }
  if (frame.data_size > 16 * longest_walked_frame) return std::nullopt;
  for (std::uint32_t block = 0; (block & 1U) == 0;) {
    if (frame.end >= std::min(size_, start + longest_walked_frame)) return std::nullopt;
    block = load<std::uint32_t>(read(frame.end, 4).data()) & 0xffffffU;
    const bool repeats_a_byte = (block >> 1U & 3U) == 1;
    if (block == 0 || block >> 3U > 128 * KiB) return std::nullopt;
    frame.end += 3 + (repeats_a_byte ? 1 : block >> 3U);
  }
  frame.end += flags & 4U;  // its checksum
  return frame;
}

std::optional<AccessPoint> FrameWalk::guess_point(std::uint64_t begin, std::uint64_t end) const {
  if (compression_ == Compression::bzip2) return guess_bzip2_block(begin, end);
  const std::string_view magic = compression_ == Compression::gzip ? bgzf_magic : zstd_magic;
  for (; begin < end; begin += search_step) {
    const std::string bytes = read(begin, std::min(search_step, end - begin) + magic.size() - 1);
    for (auto at = bytes.find(magic); at != bytes.npos; at = bytes.find(magic, at + 1)) {
      if (frame_at(begin + at)) return AccessPoint{compression_, 0, 8 * (begin + at)};
    }
  }
  return std::nullopt;
}

std::optional<AccessPoint> FrameWalk::guess_bzip2_block(std::uint64_t begin,
                                                        std::uint64_t end) const {
  constexpr std::uint64_t header_size = 4;
  Bzip2Markers markers;
  for (std::uint64_t at = begin; at < end;) {
    for (const char byte : read(at, search_step)) {
      ++at;
      const auto marker = markers.take(byte);
      if (!marker || marker->ends_stream) continue;
      const std::uint64_t bit = 8 * at - marker->bits_after - Bzip2Markers::size;
      if (bit % 8 == 0 && read(bit / 8 - header_size, 3) == "BZh")
        return AccessPoint{compression_, 0, bit - 8 * header_size};
      return AccessPoint{compression_, 0, bit, std::string(Bzip2Markers::point_state)};
    }
  }
  return std::nullopt;
}

}  // namespace mr::detail
