#pragma once

#include <zlib.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

struct inflate_state;

namespace mr::detail {

// One call of zlib's inflate(), as Codec::step().
bool step_zlib(z_stream& stream, std::string_view& in, std::span<char>& out, int flush);
std::uint32_t gzip_crc(std::uint32_t earlier, std::string_view bytes);

// Decompresses deflate data that has no header, with ISA-L if the build has it and else with zlib.
class Inflater {
 public:
  // `window` is the data before it, and `bits` holds the first `bit_count` of its input.
  Inflater(std::string_view window, unsigned bits, unsigned bit_count);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  // As Codec::step(). With `by_block` it is slower, and often stops where a block starts.
  bool step(std::string_view& in, std::span<char>& out, bool by_block);
  // If it has stopped so, how many bits of that block it has consumed.
  std::optional<unsigned> bits_into_block() const;
  // At the end: the bytes that it has consumed past it, of which there are at most 8.
  std::string overread() const;

 private:
#if MR_ISAL
  std::unique_ptr<inflate_state> state_;
  std::uint64_t last_bytes_ = 0;  // that it has consumed
  unsigned handed_back_ = 0;
#else
  z_stream stream_{};
#endif
};

}  // namespace mr::detail
