#include "format/codec/xz.hpp"

#if MR_CODECS
#include <lzma.h>

#include <array>
#include <cstdlib>

#include "base/buffer.hpp"
#include "format/codec/run_stream.hpp"

namespace mr::detail {
namespace {

struct XzPointState {
  std::uint32_t check = 0;      // the kind of the blocks' checksums
  std::uint64_t tail_size = 0;  // of the stream's index and footer
  MR_FIELDS(check, tail_size)
};

class Unxz : public Codec {
 public:
  ~Unxz() override { lzma_end(&stream); }

  bool step(std::string_view& in, std::span<char>& out) override {
    const lzma_ret result =
        run_stream(stream, in, out, [&] { return lzma_code(&stream, LZMA_RUN); });
    if (result == LZMA_MEMLIMIT_ERROR) throw WindowTooLarge{lzma_memusage(&stream)};
    if (result != LZMA_OK && result != LZMA_STREAM_END) throw CodecError("its data is corrupt");
    return result == LZMA_STREAM_END;
  }

  lzma_stream stream{};
};

// The blocks of a stream from any one on. Its index has been checked by read_xz_index().
class UnxzBlocks final : public Codec {
 public:
  UnxzBlocks(XzPointState state, std::size_t memory) : state_(state), memory_(memory) {}

  bool step(std::string_view& in, std::span<char>& out) override {
    if (is_in_block_) return is_in_block_ = !decoder_.step(in, out), false;
    if (header_.empty() && !is_in_tail_) {
      if (in.empty()) return false;
      is_in_tail_ = in[0] == '\0';
      header_size_ = lzma_block_header_size_decode(static_cast<std::uint8_t>(in[0]));
    }
    if (is_in_tail_) return pass_over(state_.tail_size, in);
    if (gather(header_, header_size_, in)) start_block();
    return false;
  }

 private:
  void start_block() {
    std::array<lzma_filter, LZMA_FILTERS_MAX + 1> filters{};
    block_ = {.header_size = static_cast<std::uint32_t>(header_.size()),
              .check = static_cast<lzma_check>(state_.check),
              .filters = filters.data()};
    if (lzma_block_header_decode(&block_, nullptr,
                                 reinterpret_cast<const std::uint8_t*>(header_.data())) != LZMA_OK)
      throw CodecError("its data is corrupt");
    const std::uint64_t needed = lzma_raw_decoder_memusage(filters.data());
    is_in_block_ = needed <= memory_ && lzma_block_decoder(&decoder_.stream, &block_) == LZMA_OK;
    for (const lzma_filter& filter : filters) std::free(filter.options);
    block_.filters = nullptr;
    if (needed > memory_ && needed != UINT64_MAX) throw WindowTooLarge{needed};
    if (!is_in_block_) throw CodecError("its data is corrupt");
    header_.clear();
  }

  XzPointState state_;
  const std::size_t memory_;
  std::size_t header_size_ = 0;
  std::string header_;
  lzma_block block_{};  // the decoder refers to it
  Unxz decoder_;
  bool is_in_block_ = false;
  bool is_in_tail_ = false;
};

// Adds the blocks of the stream that ends at `end`, the last first, each with its size as its
// offset. Returns where the stream starts.
std::optional<std::uint64_t> read_xz_stream(const OpenFile& file, std::uint64_t end,
                                            std::vector<AccessPoint>& reversed) {
  std::vector<std::uint8_t> bytes(LZMA_STREAM_HEADER_SIZE);
  const auto read_before = [&](std::uint64_t offset) {
    file.read_exactly(offset - bytes.size(), reinterpret_cast<char*>(bytes.data()), bytes.size());
  };
  for (const std::uint64_t least = end - std::min(end, 64 * KiB);; end -= 4) {
    if (end < least + bytes.size()) return std::nullopt;
    read_before(end);
    if (bytes.back() != 0) break;  // or else it is padding
  }
  lzma_stream_flags flags{};
  if (lzma_stream_footer_decode(&flags, bytes.data()) != LZMA_OK ||
      flags.backward_size > std::min(end - bytes.size(), 16 * MiB))
    return std::nullopt;
  bytes.resize(flags.backward_size);
  read_before(end - LZMA_STREAM_HEADER_SIZE);

  lzma_index* index = nullptr;
  std::uint64_t memory = 256 * MiB;
  std::size_t used = 0;
  if (lzma_index_buffer_decode(&index, &memory, nullptr, bytes.data(), &used, bytes.size()) !=
      LZMA_OK)
    return std::nullopt;
  const std::shared_ptr<lzma_index> owner(index, [](auto* it) { lzma_index_end(it, nullptr); });
  if (lzma_index_stream_size(index) > end) return std::nullopt;
  const std::uint64_t start = end - lzma_index_stream_size(index);
  const std::string state = to_bytes(
      XzPointState{flags.check, flags.backward_size + std::uint64_t{LZMA_STREAM_HEADER_SIZE}});
  const std::ptrdiff_t later = std::ssize(reversed);
  lzma_index_iter each;
  for (lzma_index_iter_init(&each, index); lzma_index_iter_next(&each, LZMA_INDEX_ITER_BLOCK) == 0;)
    reversed.push_back({Compression::xz, each.block.uncompressed_size,
                        8 * (start + each.block.compressed_stream_offset), state});
  std::reverse(reversed.begin() + later, reversed.end());
  return start;
}

}  // namespace

std::unique_ptr<Codec> make_unxz(Compression compression, std::size_t memory) {
  auto codec = std::make_unique<Unxz>();
  const lzma_ret result = compression == Compression::xz
                              ? lzma_stream_decoder(&codec->stream, memory, 0)
                              : lzma_alone_decoder(&codec->stream, memory);
  if (result != LZMA_OK) throw std::bad_alloc();
  return codec;
}

std::unique_ptr<Codec> resume_unxz(const AccessPoint& point, std::size_t memory) {
  return std::make_unique<UnxzBlocks>(from_bytes<XzPointState>(point.state), memory);
}

std::vector<AccessPoint> read_xz_index(const OpenFile& file, std::uint64_t size) {
  std::vector<AccessPoint> points{{Compression::xz, 0, 8 * size}};
  for (std::optional end = size; end != 0;) {
    end = read_xz_stream(file, *end, points);
    if (!end) return {};
  }
  std::ranges::reverse(points);
  std::uint64_t offset = 0;
  for (AccessPoint& point : points) {
    const std::uint64_t block_size = std::exchange(point.offset, offset);
    offset += block_size;
  }
  return points;
}

}  // namespace mr::detail
#endif
