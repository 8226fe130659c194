#include "format/codec/gzip.hpp"

#include "base/buffer.hpp"
#include "format/codec/inflater.hpp"
#include "format/codec/run_stream.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t deflate_window = 32 * KiB;

// The state of a point is the trailer that the member would have there, and then the window.
class Gunzip final : public Codec {
 public:
  explicit Gunzip(const AccessPoint* point) {
    if (inflateInit2(&header_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
    if (point == nullptr) return;
    expected_ = load<Trailer>(point->state.data());
    window_ = point->state.substr(sizeof expected_);
    skipped_bits_ = static_cast<unsigned>(point->bit % 8);
  }
  ~Gunzip() override { inflateEnd(&header_); }

  bool step(std::string_view& in, std::span<char>& out) override {
    if (!inflater_ && !start(in, out)) return false;
    if (!trailer_) inflate_more(in, out);
    if (!trailer_ || !gather(*trailer_, gzip_trailer_size, in)) return false;
    if (*trailer_ != bytes_of_expected()) throw CodecError("its data fails its checksum");
    return true;
  }

  std::optional<BlockStart> block_start() override {
    looks_for_block_ = true;
    if (!inflater_ || window_.size() < deflate_window) return std::nullopt;
    const auto bits = inflater_->bits_into_block();
    if (!bits) return std::nullopt;
    return BlockStart{*bits, bytes_of_expected() + window_.substr(window_.size() - deflate_window)};
  }

 private:
  struct Trailer {
    std::uint32_t crc = 0;
    std::uint32_t size = 0;
  };
  std::string bytes_of_expected() const {
    return {reinterpret_cast<const char*>(&expected_), sizeof expected_};
  }

  // zlib reads the header, since ISA-L misreads one that comes in pieces.
  bool start(std::string_view& in, std::span<char>& out) {
    if (in.empty()) return false;
    if (window_.empty()) {
      step_zlib(header_, in, out, Z_BLOCK);
      if ((header_.data_type & 128) == 0) return false;
    }
    const unsigned bit_count = (8 - skipped_bits_) % 8;
    const unsigned bits = bit_count == 0 ? 0 : static_cast<unsigned char>(in[0]) >> skipped_bits_;
    in.remove_prefix(bit_count == 0 ? 0 : 1);
    inflater_.emplace(std::exchange(window_, {}), bits, bit_count);
    return true;
  }

  void inflate_more(std::string_view& in, std::span<char>& out) {
    const char* const begin = out.data();
    if (inflater_->step(in, out, looks_for_block_)) trailer_ = inflater_->overread();
    const std::string_view made(begin, out.data());
    expected_ = {gzip_crc(expected_.crc, made),
                 expected_.size + static_cast<std::uint32_t>(made.size())};
    if (!looks_for_block_) return;
    if (window_.size() > 4 * deflate_window) window_.erase(0, window_.size() - deflate_window);
    window_ += made;
  }

  z_stream header_{};
  unsigned skipped_bits_ = 0;
  std::optional<Inflater> inflater_;
  Trailer expected_;
  std::optional<std::string> trailer_;
  bool looks_for_block_ = false;
  std::string window_;  // a point's; and later the last data, while it looks for a block
};

}  // namespace

std::unique_ptr<Codec> make_gunzip(const AccessPoint* point) {
  return std::make_unique<Gunzip>(point);
}

}  // namespace mr::detail
