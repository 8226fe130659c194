#include "format/codec/bzip2.hpp"

#if MR_CODECS
#include <bzlib.h>

#include <utility>

#include "format/codec/run_stream.hpp"

namespace mr::detail {
namespace {

// The library is fed up to one marker at a time. It gives no data before a block's end, so a marker
// is real if data has come since the one before.
//
// From a point, it is fed a header and then the blocks, shifted to start at a whole byte. Each has
// a checksum, but that of the whole stream cannot be checked.
class Bunzip2 final : public Codec {
 public:
  explicit Bunzip2(const AccessPoint* point) : is_inside_(point != nullptr) {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
    if (point == nullptr) return;
    unfed_ = "BZh9";
    shift_ = static_cast<unsigned>((8 - point->bit % 8) % 8);
    drops_byte_ = shift_ != 0;
  }
  ~Bunzip2() override { BZ2_bzDecompressEnd(&stream_); }

  bool step(std::string_view& in, std::span<char>& out) override {
    block_.reset();
    if (is_inside_ && checksum_left_ > 0) return pass_over(checksum_left_, in);
    if (is_drained_) take(in);
    const std::size_t room = out.size();
    const int result = run_stream(stream_, unfed_, out, [&] { return BZ2_bzDecompress(&stream_); });
    if (result < 0) throw CodecError("its data is corrupt");
    has_made_data_ |= out.size() < room;
    is_drained_ = unfed_.empty() && !out.empty();
    if (is_drained_ && marker_) pass_marker(*std::exchange(marker_, std::nullopt));
    return result == BZ_STREAM_END;
  }

  std::optional<BlockStart> block_start() override { return block_; }

 private:
  void take(std::string_view& in) {
    fed_.resize(std::min(in.size(), checksum_left_ > 0 ? checksum_left_ : in.size()));
    std::size_t size = 0;
    for (; size < fed_.size() && !marker_; ++size) {
      marker_ = markers_.take(in[size]);
      fed_[size] = static_cast<char>(markers_.last_bits() >> shift_);
    }
    in.remove_prefix(size);
    checksum_left_ -= std::min(checksum_left_, size);
    unfed_ = {fed_.data(), size};
    if (size > 0 && std::exchange(drops_byte_, false)) unfed_.remove_prefix(1);
  }

  void pass_marker(Bzip2Markers::Found marker) {
    const bool is_real = std::exchange(has_made_data_, false);
    // An empty stream ends with no data, and what follows it must not be consumed.
    if (marker.ends_stream && (is_real || !is_inside_)) checksum_left_ = 4;
    if (!marker.ends_stream && is_real)
      block_ = {Bzip2Markers::size + marker.bits_after, std::string(Bzip2Markers::point_state)};
  }

  const bool is_inside_;
  unsigned shift_ = 0;
  bool drops_byte_ = false;
  bz_stream stream_{};
  Bzip2Markers markers_;
  std::string fed_;
  std::string_view unfed_;
  std::optional<Bzip2Markers::Found> marker_;  // at the end of fed_
  bool is_drained_ = false;
  bool has_made_data_ = false;
  std::uint64_t checksum_left_ = 0;
  std::optional<BlockStart> block_;
};

}  // namespace

std::unique_ptr<Codec> make_bunzip2(const AccessPoint* point) {
  return std::make_unique<Bunzip2>(point);
}

}  // namespace mr::detail
#endif
