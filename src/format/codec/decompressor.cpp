#include "format/codec/decompressor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "format/codec/gzip.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t frame_header_size = 32;  // enough to tell any format, and its window
constexpr std::uint64_t memory_per_window = 8;

std::string as_memory_option(std::uint64_t bytes) {
  const std::uint64_t mebibytes = (bytes + MiB - 1) / MiB;
  return mebibytes % 1024 == 0 ? fmt::format("{}G", mebibytes / 1024)
                               : fmt::format("{}M", mebibytes);
}

[[noreturn]] void fail_large_window(WindowTooLarge window) {
  throw CodecError(fmt::format("its window of {} needs --memory {}", format_bytes(window.bytes),
                               as_memory_option(window.bytes * memory_per_window)));
}

}  // namespace

Decompressor::Decompressor(Compression compression, std::string_view head, ReadNext rest,
                           const Budget& budget)
    : compression_(compression),
      rest_(std::move(rest)),
      window_memory_(std::max<std::size_t>(budget.total / memory_per_window, 33 * MiB)),
      buffer_(std::max(budget.transfer(), head.size())),
      unread_(buffer_.data(), head.copy(buffer_.data(), head.size())),
      buffered_to_(head.size()) {}

Decompressor::Decompressor(const AccessPoint& point, const OpenFile& file, const Budget& budget)
    : Decompressor(point.compression, {}, read_from(file, point.byte()), budget) {
  buffered_to_ = point.byte();
  offset_ = point.offset;
  if (!point.state.empty()) frame_ = resume_decompressor(point, window_memory_);
}

// Leaves fewer than `size` bytes unread only at the end of the file.
void Decompressor::want(std::size_t size) {
  const std::size_t kept = unread_.size();
  if (kept >= size) return;
  std::memmove(buffer_.data(), unread_.data(), kept);
  const std::size_t added = rest_({buffer_.data() + kept, buffer_.size() - kept});
  buffered_to_ += added;
  unread_ = {buffer_.data(), kept + added};
}

void Decompressor::skip(std::uint64_t size) {
  while (size > 0) {
    want(1);
    if (unread_.empty()) throw CodecError("it is cut short");
    const std::size_t taken = std::min(size, unread_.size());
    unread_.remove_prefix(taken);
    size -= taken;
  }
}

// False at the end of the file.
bool Decompressor::start_frame() try {
  const std::uint64_t end_of_data = consumed();
  for (want(frame_header_size); !unread_.empty(); want(frame_header_size)) {
    if (is_skippable_frame(unread_)) {
      skip(unread_.size() < 8 ? 8 : 8 + std::uint64_t{load<std::uint32_t>(&unread_[4])});
    } else if (unread_[0] == '\0' && end_of_data > 0) {  // xz and tapes pad with zeros
      skip(std::min(unread_.find_first_not_of('\0'), unread_.size()));
    } else {
      break;
    }
  }
  if (unread_.empty()) {
    if (!in_bgzf_ || !frame_has_data_) return false;
    throw CodecError("it is cut short: it is BGZF, and lacks the end marker");
  }
  // A format with no signature is known only at the start, by the file's name.
  const bool at_start = consumed() == 0;
  const Compression found = at_start ? compression_ : compression_of_frame(unread_, compression_);
  if (found == Compression::plain && end_of_data == 0) throw CodecError("its data is corrupt");
  if (found == Compression::plain) {
    throw CodecError(
        fmt::format("it has trailing bytes after the end of its compressed data, at offset {0}; if "
                    "they do not matter, keep only what head -c {0} gives",
                    end_of_data));
  }
  compression_ = found;
  in_bgzf_ = is_bgzf(unread_);
  frame_has_data_ = false;
  frame_ = make_decompressor(compression_, unread_, window_memory_);
  return true;
} catch (const WindowTooLarge& window) {
  fail_large_window(window);
}

void Decompressor::step(std::span<char>& out) try {
  want(1);
  const bool starved = unread_.empty();
  const std::size_t room = out.size();
  if (frame_->step(unread_, out)) frame_.reset();
  frame_has_data_ |= out.size() < room;
  offset_ += room - out.size();
  if (frame_ && starved && out.size() == room) throw CodecError("it is cut short");
} catch (const WindowTooLarge& window) {
  fail_large_window(window);
}

std::size_t Decompressor::read(std::span<char> out) {
  const std::size_t wanted = out.size();
  while (!out.empty() && (frame_ || start_frame())) step(out);
  return wanted - out.size();
}

AccessPoint Decompressor::pass_to(std::uint64_t byte) {
  const Buffer dropped(256 * KiB);
  while (true) {
    if (!frame_ && (!start_frame() || consumed() >= byte))
      return {compression_, offset_, 8 * consumed()};
    if (auto block = consumed() >= byte ? frame_->block_start() : std::nullopt) {
      const std::uint64_t bit = 8 * consumed() - block->bits_back;
      if (bit >= 8 * byte) return {compression_, offset_, bit, std::move(block->state)};
    }
    // No step passes the place by much.
    const std::size_t left = byte - std::min(byte, consumed());
    std::span<char> out(dropped.data(), std::clamp(2 * left, 16 * KiB, dropped.size()));
    step(out);
  }
}

}  // namespace mr::detail
