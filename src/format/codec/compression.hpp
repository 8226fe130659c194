#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/wire.hpp"

namespace mr::detail {

enum class Compression { plain, gzip, deflate, bzip2, xz, lzma, zstd, lz4 };

inline constexpr std::string_view zstd_magic = "\x28\xb5\x2f\xfd";

// A place in a compressed file at which decompression can start. docs/formats.md has its form.
struct AccessPoint {
  Compression compression = Compression::plain;
  std::uint64_t offset = 0;  // in the decompressed bytes
  std::uint64_t bit = 0;     // in the file
  std::string state;         // what the codec must know; empty at the start of a frame
  MR_FIELDS(compression, offset, bit, state)

  std::uint64_t byte() const { return bit / 8; }
};

Compression compression_by_name(std::string_view path);
std::string_view without_compression_suffix(std::string_view path);
// By its first bytes. Most of deflate's could be text, and count only if that is `expected`.
Compression compression_of_frame(std::string_view head, Compression expected);
// The same, but a file may start with a skippable frame, or be in a form that has no signature.
Compression compression_of_file(std::string_view head, Compression named);
// zstd and LZ4 keep other programs' notes in these: a signature, a size of 32 bits, and the notes.
bool is_skippable_frame(std::string_view head);
const char* name_of(Compression compression);
// Why this build cannot use it; empty if it can.
std::string lack_of(Compression compression);

class CodecError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The decompressor would need more memory than it was given.
struct WindowTooLarge {
  std::uint64_t bytes = 0;
};

// One direction of one compressed stream.
class Codec {
 public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  // Consumes from `in` and fills from the front of `out`, shortening both. True once the stream
  // has ended; for that, a compressor must be given no more input.
  virtual bool step(std::string_view& in, std::span<char>& out) = 0;

  struct BlockStart {
    std::uint64_t bits_back = 0;  // from the end of what has been consumed
    std::string state;            // of an AccessPoint
  };
  // Whether the last step has ended at the start of a block, with all data before it given out. A
  // decompressor may start to look for such places only once it has been asked.
  virtual std::optional<BlockStart> block_start() { return std::nullopt; }
};

// For the frame that starts with `head`. `memory` bounds its window.
std::unique_ptr<Codec> make_decompressor(Compression compression, std::string_view head,
                                         std::size_t memory);
// For the rest of a frame, from the byte that holds the point's bit.
std::unique_ptr<Codec> resume_decompressor(const AccessPoint& point, std::size_t memory);
// gzip or zstd, in frames small enough for the file to be split.
std::unique_ptr<Codec> make_compressor(Compression compression);

}  // namespace mr::detail
