#include "format/codec/inflater.hpp"

#if MR_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#endif

#include "format/codec/compression.hpp"
#include "format/codec/run_stream.hpp"

namespace mr::detail {
namespace {

const std::uint8_t* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

}  // namespace

bool step_zlib(z_stream& stream, std::string_view& in, std::span<char>& out, int flush) {
  const int result = run_stream(stream, in, out, [&] { return inflate(&stream, flush); });
  if (result == Z_OK || result == Z_BUF_ERROR || result == Z_STREAM_END)
    return result == Z_STREAM_END;
  throw CodecError(stream.msg != nullptr ? stream.msg : zError(result));
}

#if MR_ISAL
std::uint32_t gzip_crc(std::uint32_t earlier, std::string_view bytes) {
  return crc32_gzip_refl(earlier, as_unsigned(bytes), bytes.size());
}

Inflater::Inflater(std::string_view window, unsigned bits, unsigned bit_count)
    : state_(new inflate_state) {  // its 85 KB need no zeros
  isal_inflate_init(state_.get());
  if (!window.empty()) {
    isal_inflate_set_dict(state_.get(), const_cast<std::uint8_t*>(as_unsigned(window)),
                          static_cast<std::uint32_t>(window.size()));
  }
  state_->read_in = bits;
  state_->read_in_length = static_cast<std::int32_t>(bit_count);
}

Inflater::~Inflater() = default;

// ISA-L stops at a block only if its input ends in that block's header, so it is given little.
bool Inflater::step(std::string_view& in, std::span<char>& out, bool by_block) {
  std::string_view given = in.substr(0, by_block ? 40 : in.size());
  const bool has_ended = run_stream(*state_, given, out, [&] {
    const unsigned available = state_->avail_in;
    // After an error its counts are of no use.
    if (isal_inflate(state_.get()) != ISAL_DECOMP_OK) throw CodecError("its data is corrupt");
    // At the end ISA-L 2.32 hands back what it has read ahead, even from an earlier call's input.
    handed_back_ += std::max(state_->avail_in, available) - available;
    state_->avail_in = std::min(state_->avail_in, available);
    return state_->block_state == ISAL_BLOCK_FINISH;
  });
  const auto consumed = static_cast<std::size_t>(given.data() - in.data());
  for (std::size_t at = consumed - std::min(consumed, sizeof last_bytes_); at < consumed; ++at)
    last_bytes_ = last_bytes_ >> 8U | std::uint64_t{as_unsigned(in)[at]} << 56U;
  in.remove_prefix(consumed);
  return has_ended;
}

std::optional<unsigned> Inflater::bits_into_block() const {
  if (state_->block_state != ISAL_BLOCK_HDR || state_->tmp_out_processed != state_->tmp_out_valid)
    return std::nullopt;
  return state_->read_in_length + 8 * state_->tmp_in_size;
}

std::string Inflater::overread() const {
  const std::size_t count = std::min<std::size_t>(
      handed_back_ + static_cast<unsigned>(std::max(state_->read_in_length, 0)) / 8,
      sizeof last_bytes_);
  return {reinterpret_cast<const char*>(&last_bytes_) + sizeof last_bytes_ - count, count};
}
#else
std::uint32_t gzip_crc(std::uint32_t earlier, std::string_view bytes) {
  return bytes.empty()
             ? earlier
             : static_cast<std::uint32_t>(crc32_z(earlier, as_unsigned(bytes), bytes.size()));
}

Inflater::Inflater(std::string_view window, unsigned bits, unsigned bit_count) {
  if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  if (!window.empty())
    inflateSetDictionary(&stream_, as_unsigned(window), static_cast<unsigned>(window.size()));
  inflatePrime(&stream_, static_cast<int>(bit_count), static_cast<int>(bits));
}

Inflater::~Inflater() { inflateEnd(&stream_); }

bool Inflater::step(std::string_view& in, std::span<char>& out, bool by_block) {
  return step_zlib(stream_, in, out, by_block ? Z_BLOCK : Z_NO_FLUSH);
}

// zlib adds 128 at the end of a block, and 64 if that is the last.
std::optional<unsigned> Inflater::bits_into_block() const {
  if ((stream_.data_type & (128 | 64)) != 128) return std::nullopt;
  return stream_.data_type & 63;
}

std::string Inflater::overread() const { return {}; }
#endif

}  // namespace mr::detail
