// Both write independent frames that tell their sizes, so that a later job can split the file.
#include <zlib.h>
#if MR_ISAL
#include <isa-l/igzip_lib.h>
#endif
#if MR_CODECS
#include <zstd.h>
#endif

#include <vector>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "format/codec/gzip.hpp"
#include "format/codec/inflater.hpp"
#include "format/codec/run_stream.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

class FrameCompressor : public Codec {
 public:
  FrameCompressor(std::size_t data_size, std::size_t frame_size, bool ends_with_empty_frame)
      : data_size_(data_size), frame_(frame_size), ends_with_empty_frame_(ends_with_empty_frame) {}

  bool step(std::string_view& in, std::span<char>& out) final {
    if (unwritten_.empty() && !has_ended_) {
      if (data_.empty() && in.size() >= data_size_) {
        pack_frame(in.substr(0, data_size_));
        in.remove_prefix(data_size_);
      } else if (in.empty() || gather(data_, data_size_, in)) {
        has_ended_ = data_.empty();
        if (!has_ended_ || ends_with_empty_frame_ || !has_frame_) pack_frame(data_);
        data_.clear();
      }
    }
    hand_over(unwritten_, out);
    return has_ended_ && unwritten_.empty();
  }

 private:
  // Returns the frame's size.
  virtual std::size_t pack(std::string_view data, std::span<char> frame) = 0;

  void pack_frame(std::string_view data) {
    unwritten_ = {frame_.data(), pack(data, {frame_.data(), frame_.size()})};
    has_frame_ = true;
  }

  const std::size_t data_size_;
  const Buffer frame_;
  const bool ends_with_empty_frame_;
  std::string data_;
  std::string_view unwritten_;
  bool has_frame_ = false;
  bool has_ended_ = false;
};

#if MR_ISAL
class Deflater {
 public:
  bool deflate_all(std::string_view data, std::span<char>& out) {
    isal_deflate_stateless_init(&stream_);
    stream_.level = 2;
    stream_.level_buf = memory_.data();
    stream_.level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    stream_.end_of_stream = 1;
    return run_stream(stream_, data, out, [&] { return isal_deflate_stateless(&stream_); }) ==
           COMP_OK;
  }

 private:
  isal_zstream stream_{};
  std::vector<std::uint8_t> memory_ = std::vector<std::uint8_t>(ISAL_DEF_LVL2_DEFAULT);
};
#else
class Deflater {
 public:
  Deflater() {
    if (deflateInit2(&stream_, 4, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream_); }

  bool deflate_all(std::string_view data, std::span<char>& out) {
    deflateReset(&stream_);
    return run_stream(stream_, data, out, [&] { return deflate(&stream_, Z_FINISH); }) ==
           Z_STREAM_END;
  }

 private:
  z_stream stream_{};
};
#endif

class Bgzip final : public FrameCompressor {
 public:
  // So much data fits a member even if it does not compress.
  Bgzip() : FrameCompressor(0xff00, 64 * KiB, true) {}

 private:
  std::size_t pack(std::string_view data, std::span<char> frame) override {
    using namespace std::string_view_literals;
    std::span<char> rest = frame.first(frame.size() - gzip_trailer_size);
    std::string_view header = "\x1f\x8b\x08\x04\0\0\0\0\0\xff\6\0BC\2\0\0\0"sv;
    hand_over(header, rest);
    if (std::string_view no_data = "\3\0"sv; data.empty()) {
      hand_over(no_data, rest);  // other programs know the end marker by its very bytes
    } else if (!deflater_.deflate_all(data, rest)) {
      throw std::logic_error("a block of BGZF does not fit its member");
    }
    store(rest.data(), gzip_crc(0, data) | data.size() << 32U);
    const auto size = static_cast<std::size_t>(rest.data() - frame.data()) + gzip_trailer_size;
    store(&frame[bgzf_header_size - 2], static_cast<std::uint16_t>(size - 1));
    return size;
  }

  Deflater deflater_;
};

#if MR_CODECS
class Zstd final : public FrameCompressor {
 public:
  Zstd() : FrameCompressor(2 * MiB, ZSTD_compressBound(2 * MiB), false) {
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

 private:
  std::size_t pack(std::string_view data, std::span<char> frame) override {
    const std::size_t size =
        ZSTD_compress2(context_.get(), frame.data(), frame.size(), data.data(), data.size());
    if (ZSTD_isError(size) != 0) throw CodecError(ZSTD_getErrorName(size));
    return size;
  }

  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};
#endif

}  // namespace

std::unique_ptr<Codec> make_compressor(Compression compression) {
  if (compression == Compression::gzip) return std::make_unique<Bgzip>();
#if MR_CODECS
  if (compression == Compression::zstd) return std::make_unique<Zstd>();
#endif
  throw Fatal(lack_of(compression));
}

}  // namespace mr::detail
