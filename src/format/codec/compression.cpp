// Each library is called directly: the wrappers of them all leave some truncation or some checksum
// unchecked.
#include "format/codec/compression.hpp"

#if MR_CODECS
#include <lz4.h>
#include <lz4frame.h>
#include <zstd.h>
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "base/buffer.hpp"
#include "format/codec/bzip2.hpp"
#include "format/codec/gzip.hpp"
#include "format/codec/inflater.hpp"
#include "format/codec/run_stream.hpp"
#include "format/codec/xz.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

using namespace std::string_view_literals;

// zlib takes the kind of header as part of the window's size.
constexpr int zlib_window = 15;
constexpr int headerless_window = -15;

constexpr std::string_view legacy_lz4_magic = "\x02\x21\x4c\x18";

constexpr std::array<std::pair<std::string_view, Compression>, 13> compression_suffixes{
    {{".gz", Compression::gzip},
     {".bgz", Compression::gzip},
     {".tgz", Compression::gzip},
     {".deflate", Compression::deflate},
     {".bz2", Compression::bzip2},
     {".tbz2", Compression::bzip2},
     {".xz", Compression::xz},
     {".txz", Compression::xz},
     {".lzma", Compression::lzma},
     {".zst", Compression::zstd},
     {".zstd", Compression::zstd},
     {".tzst", Compression::zstd},
     {".lz4", Compression::lz4}}};

bool has_zlib_header(std::string_view head) {
  if (head.size() < 2) return false;
  const unsigned method = static_cast<unsigned char>(head[0]);
  return (method & 0x8fU) == Z_DEFLATED &&
         (method << 8U | static_cast<unsigned char>(head[1])) % 31 == 0;
}

// The usual settings, a dictionary's size, and a size that is unknown or at least plausible.
bool has_lzma_header(std::string_view head) {
  return head.size() >= 13 && head.starts_with("]\0"sv) &&
         (head.substr(5, 8) == "\xff\xff\xff\xff\xff\xff\xff\xff" ||
          (head[2] == '\0' && head.substr(11, 3) == "\0\0\0"sv));
}

class Undeflate final : public Codec {
 public:
  explicit Undeflate(int window) {
    if (inflateInit2(&stream_, window) != Z_OK) throw std::bad_alloc();
  }
  ~Undeflate() override { inflateEnd(&stream_); }

  bool step(std::string_view& in, std::span<char>& out) override {
    return step_zlib(stream_, in, out, Z_NO_FLUSH);
  }

 private:
  z_stream stream_{};
};

#if MR_CODECS
// From the frame's header, as RFC 8878 lays it out; the library has no stable call for this.
std::uint64_t zstd_window(std::string_view head) {
  if (head.size() < 6) return 0;
  if (const bool single_segment = (head[4] & 0x20) != 0; single_segment) {
    const std::uint64_t size = ZSTD_getFrameContentSize(head.data(), head.size());
    return size == ZSTD_CONTENTSIZE_ERROR ? 0 : size;
  }
  const auto descriptor = static_cast<unsigned char>(head[5]);
  return (KiB << (descriptor >> 3U)) / 8 * (8 + (descriptor & 7U));
}

class Unzstd final : public Codec {
 public:
  Unzstd(std::string_view head, std::size_t memory) {
    // The library's limit is a power of two. Past 2 GiB it refuses the frame itself.
    const std::uint64_t window = zstd_window(head);
    if (window <= 2 * GiB && std::bit_ceil(window) > memory)
      throw WindowTooLarge{std::bit_ceil(window)};
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           std::min(static_cast<int>(std::bit_width(memory)) - 1, 31));
  }
  bool step(std::string_view& in, std::span<char>& out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t left = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(left) != 0) throw CodecError(ZSTD_getErrorName(left));
    in.remove_prefix(from.pos);
    out = out.subspan(to.pos);
    return left == 0;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class Unlz4 final : public Codec {
 public:
  Unlz4() {
    if (LZ4F_createDecompressionContext(&context_, LZ4F_VERSION) != 0) throw std::bad_alloc();
  }
  ~Unlz4() override { LZ4F_freeDecompressionContext(context_); }

  bool step(std::string_view& in, std::span<char>& out) override {
    std::size_t taken = in.size();
    std::size_t made = out.size();
    const std::size_t left =
        LZ4F_decompress(context_, out.data(), &made, in.data(), &taken, nullptr);
    if (LZ4F_isError(left) != 0) throw CodecError(LZ4F_getErrorName(left));
    in.remove_prefix(taken);
    out = out.subspan(made);
    return left == 0;
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

// What lz4 -l writes: a signature, and then blocks, each behind its size. It has no checksum and no
// end marker.
class LegacyUnlz4 final : public Codec {
 public:
  bool step(std::string_view& in, std::span<char>& out) override {
    if (!unpacked_.empty()) return hand_over(unpacked_, out), false;
    if (in.empty()) return packed_.empty();
    if (!gather(packed_, size_field, in)) return false;
    if (!packed_.starts_with(legacy_lz4_magic)) {  // which recurs where files were joined
      const auto size = load<std::uint32_t>(packed_.data());
      if (size > LZ4_COMPRESSBOUND(block_size)) throw CodecError("its data is corrupt");
      if (!gather(packed_, size_field + size, in)) return false;
      const int made = LZ4_decompress_safe(&packed_[size_field], block_.data(),
                                           static_cast<int>(size), block_size);
      if (made < 0) throw CodecError("its data is corrupt");
      unpacked_ = {block_.data(), static_cast<std::size_t>(made)};
    }
    packed_.clear();
    return false;
  }

 private:
  static constexpr int block_size = 8 * MiB;
  static constexpr std::size_t size_field = 4;

  std::string packed_;
  Buffer block_{block_size};
  std::string_view unpacked_;
};
#endif

}  // namespace

Compression compression_by_name(std::string_view path) {
  for (const auto& [suffix, compression] : compression_suffixes) {
    if (path.ends_with(suffix)) return compression;
  }
  return Compression::plain;
}

std::string_view without_compression_suffix(std::string_view path) {
  return compression_by_name(path) == Compression::plain ? path : path.substr(0, path.rfind('.'));
}

bool is_skippable_frame(std::string_view head) {
  return head.size() >= 4 && (head[0] & 0xf0) == 0x50 && head.substr(1, 3) == "*M\x18";
}

Compression compression_of_frame(std::string_view head, Compression expected) {
  if (head.starts_with("\x1f\x8b\x08")) return Compression::gzip;
  if (head.starts_with("BZh") && head.size() > 4 &&
      (head.substr(4).starts_with("1AY&SY") || head.substr(4).starts_with("\x17rE8P\x90"))) {
    return Compression::bzip2;
  }
  if (head.starts_with("\xfd\x37zXZ\0"sv)) return Compression::xz;
  if (head.starts_with(zstd_magic)) return Compression::zstd;
  if (head.starts_with("\x04\x22\x4d\x18") || head.starts_with(legacy_lz4_magic))
    return Compression::lz4;
  if (has_lzma_header(head)) return Compression::lzma;
  // The header of zlib's default level is not UTF-8, but those of other levels are.
  const bool deflate =
      head.starts_with("x\x9c") || (expected == Compression::deflate && has_zlib_header(head));
  return deflate ? Compression::deflate : Compression::plain;
}

Compression compression_of_file(std::string_view head, Compression named) {
  if (is_skippable_frame(head)) return named == Compression::lz4 ? named : Compression::zstd;
  const Compression found = compression_of_frame(head, named);
  const bool may_lack_signature = named == Compression::deflate || named == Compression::lzma;
  return found == Compression::plain && may_lack_signature && !head.empty() ? named : found;
}

const char* name_of(Compression compression) {
  constexpr std::array names{"plain", "gzip", "deflate", "bzip2", "xz", "lzma", "zstd", "LZ4"};
  return names.at(static_cast<std::size_t>(compression));
}

std::string lack_of(Compression compression) {
  if (MR_CODECS != 0 || compression <= Compression::deflate) return {};
  return std::string("this build has no ") + name_of(compression) +
         "; use gzip, or build with -DMR_CODECS=ON";
}

std::unique_ptr<Codec> make_decompressor(Compression compression, std::string_view head,
                                         [[maybe_unused]] std::size_t memory) {
  if (compression == Compression::gzip) return make_gunzip(nullptr);
  if (compression == Compression::deflate)
    return std::make_unique<Undeflate>(has_zlib_header(head) ? zlib_window : headerless_window);
#if MR_CODECS
  if (compression == Compression::bzip2) return make_bunzip2(nullptr);
  if (compression == Compression::xz || compression == Compression::lzma)
    return make_unxz(compression, memory);
  if (compression == Compression::zstd) return std::make_unique<Unzstd>(head, memory);
  if (head.starts_with(legacy_lz4_magic)) return std::make_unique<LegacyUnlz4>();
  if (compression == Compression::lz4) return std::make_unique<Unlz4>();
#endif
  throw CodecError(lack_of(compression));
}

std::unique_ptr<Codec> resume_decompressor(const AccessPoint& point,
                                           [[maybe_unused]] std::size_t memory) {
  if (point.compression == Compression::gzip) return make_gunzip(&point);
#if MR_CODECS
  if (point.compression == Compression::bzip2) return make_bunzip2(&point);
  if (point.compression == Compression::xz) return resume_unxz(point, memory);
#endif
  throw CodecError(lack_of(point.compression));
}

}  // namespace mr::detail
