#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mr::detail {

enum class Compression { plain, gzip, deflate, bzip2, xz, lzma, zstd, lz4 };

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
};

// For the frame that starts with `head`. `memory` bounds its window.
std::unique_ptr<Codec> make_decompressor(Compression compression, std::string_view head,
                                         std::size_t memory);
// gzip or zstd.
std::unique_ptr<Codec> make_compressor(Compression compression);

}  // namespace mr::detail
