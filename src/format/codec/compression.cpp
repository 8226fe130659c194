// Each library is called directly: the wrappers of them all leave some truncation or some checksum
// unchecked.
#include "format/codec/compression.hpp"

#define ZLIB_CONST
#include <zlib.h>
#if MR_CODECS
#include <bzlib.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zstd.h>
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

using namespace std::string_view_literals;

// zlib takes the kind of header as part of the window's size.
constexpr int gzip_window = 15 + 16;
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

// zlib, bzip2 and xz have streams of one shape.
template <class Stream, class Call>
auto run_stream(Stream& stream, std::string_view& in, std::span<char>& out, Call call) {
  const auto most = [](std::size_t size) {
    return static_cast<unsigned>(std::min<std::size_t>(size, 1 << 30));
  };
  const unsigned given = most(in.size());
  const unsigned room = most(out.size());
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(in.data()));
  stream.avail_in = given;
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = room;
  const auto result = call();
  in.remove_prefix(given - stream.avail_in);
  out = out.subspan(room - stream.avail_out);
  return result;
}

class Zlib final : public Codec {
 public:
  Zlib(bool compress, int window) : compress_(compress) {
    const int result = compress
                           ? deflateInit2(&stream_, 4, Z_DEFLATED, window, 8, Z_DEFAULT_STRATEGY)
                           : inflateInit2(&stream_, window);
    if (result != Z_OK) throw std::bad_alloc();
  }
  ~Zlib() override { compress_ ? deflateEnd(&stream_) : inflateEnd(&stream_); }

  bool step(std::string_view& in, std::span<char>& out) override {
    const int flush = in.empty() ? Z_FINISH : Z_NO_FLUSH;
    const int result = run_stream(stream_, in, out, [&] {
      return compress_ ? deflate(&stream_, flush) : inflate(&stream_, Z_NO_FLUSH);
    });
    if (result == Z_OK || result == Z_BUF_ERROR || result == Z_STREAM_END)
      return result == Z_STREAM_END;
    throw CodecError(stream_.msg != nullptr ? stream_.msg : zError(result));
  }

 private:
  bool compress_;
  z_stream stream_{};
};

#if MR_CODECS
class Bunzip2 final : public Codec {
 public:
  Bunzip2() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bunzip2() override { BZ2_bzDecompressEnd(&stream_); }

  bool step(std::string_view& in, std::span<char>& out) override {
    const int result = run_stream(stream_, in, out, [&] { return BZ2_bzDecompress(&stream_); });
    if (result < 0) throw CodecError("its data is corrupt");
    return result == BZ_STREAM_END;
  }

 private:
  bz_stream stream_{};
};

class Unxz final : public Codec {
 public:
  Unxz(Compression compression, std::size_t memory) {
    const lzma_ret result = compression == Compression::xz
                                ? lzma_stream_decoder(&stream_, memory, 0)
                                : lzma_alone_decoder(&stream_, memory);
    if (result != LZMA_OK) throw std::bad_alloc();
  }
  ~Unxz() override { lzma_end(&stream_); }

  bool step(std::string_view& in, std::span<char>& out) override {
    const lzma_ret result =
        run_stream(stream_, in, out, [&] { return lzma_code(&stream_, LZMA_RUN); });
    if (result == LZMA_MEMLIMIT_ERROR) throw WindowTooLarge{lzma_memusage(&stream_)};
    if (result != LZMA_OK && result != LZMA_STREAM_END) throw CodecError("its data is corrupt");
    return result == LZMA_STREAM_END;
  }

 private:
  lzma_stream stream_{};
};

template <class Call>
bool run_zstd(std::string_view& in, std::span<char>& out, Call call) {
  ZSTD_inBuffer from{in.data(), in.size(), 0};
  ZSTD_outBuffer to{out.data(), out.size(), 0};
  const std::size_t left = call(&to, &from);
  if (ZSTD_isError(left) != 0) throw CodecError(ZSTD_getErrorName(left));
  in.remove_prefix(from.pos);
  out = out.subspan(to.pos);
  return left == 0;
}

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
    return run_zstd(in, out, [&](auto* to, auto* from) {
      return ZSTD_decompressStream(context_.get(), to, from);
    });
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class Zstd final : public Codec {
 public:
  Zstd() { ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1); }
  bool step(std::string_view& in, std::span<char>& out) override {
    const auto mode = in.empty() ? ZSTD_e_end : ZSTD_e_continue;
    const auto call = [&](auto* to, auto* from) {
      return ZSTD_compressStream2(context_.get(), to, from, mode);
    };
    return run_zstd(in, out, call) && mode == ZSTD_e_end;
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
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
    if (!unpacked_.empty()) {
      const std::size_t size = unpacked_.copy(out.data(), out.size());
      unpacked_.remove_prefix(size);
      out = out.subspan(size);
      return false;
    }
    if (in.empty()) return packed_.empty();
    if (!gather(size_field, in)) return false;
    if (!packed_.starts_with(legacy_lz4_magic)) {  // which recurs where files were joined
      const auto size = load<std::uint32_t>(packed_.data());
      if (size > LZ4_COMPRESSBOUND(block_size)) throw CodecError("its data is corrupt");
      if (!gather(size_field + size, in)) return false;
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

  // Whether packed_ has `size` bytes, once it has taken what it lacks from `in`.
  bool gather(std::size_t size, std::string_view& in) {
    const std::string_view taken = in.substr(0, size - std::min(size, packed_.size()));
    packed_ += taken;
    in.remove_prefix(taken.size());
    return packed_.size() >= size;
  }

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
  if (head.starts_with("\x28\xb5\x2f\xfd")) return Compression::zstd;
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
  if (compression == Compression::gzip) return std::make_unique<Zlib>(false, gzip_window);
  if (compression == Compression::deflate) {
    return std::make_unique<Zlib>(false, has_zlib_header(head) ? zlib_window : headerless_window);
  }
#if MR_CODECS
  if (compression == Compression::bzip2) return std::make_unique<Bunzip2>();
  if (compression == Compression::xz || compression == Compression::lzma)
    return std::make_unique<Unxz>(compression, memory);
  if (compression == Compression::zstd) return std::make_unique<Unzstd>(head, memory);
  if (head.starts_with(legacy_lz4_magic)) return std::make_unique<LegacyUnlz4>();
  if (compression == Compression::lz4) return std::make_unique<Unlz4>();
#endif
  throw CodecError(lack_of(compression));
}

std::unique_ptr<Codec> make_compressor(Compression compression) {
  if (compression == Compression::gzip) return std::make_unique<Zlib>(true, gzip_window);
#if MR_CODECS
  if (compression == Compression::zstd) return std::make_unique<Zstd>();
#endif
  throw Fatal(lack_of(compression));
}

}  // namespace mr::detail
