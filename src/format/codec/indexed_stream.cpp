#include "format/codec/indexed_stream.hpp"

#include <algorithm>

namespace mr::detail {

void IndexedStream::start_before(std::uint64_t offset) {
  const AccessPoint start{split_.point.compression};
  const AccessPoint& point = offset >= split_.point.offset ? split_.point : start;
  if (decompressor_ && decompressor_->offset() >= point.offset &&
      decompressor_->offset() - recent_.size() <= offset)
    return;
  decompressor_.emplace(point, file_, budget_);
  recent_.clear();
}

void IndexedStream::read_at(std::uint64_t offset, std::span<char> out) {
  start_before(offset);
  for (std::string passed; decompressor_->offset() < offset; read_next(passed))
    passed.resize(std::min(offset - decompressor_->offset(), 64 * KiB));
  const std::size_t held = decompressor_->offset() - offset;
  out = out.subspan(recent_.copy(out.data(), out.size(), recent_.size() - held));
  if (!out.empty()) read_next(out);
}

void IndexedStream::read_next(std::span<char> out) {
  const bool is_whole = decompressor_->read(out) == out.size();
  const std::uint64_t reached = decompressor_->offset();
  // Only a read past the end checks the last frame, and what follows it.
  if (char more = 0; !is_whole || (reached == size_ && decompressor_->read({&more, 1}) != 0))
    throw CodecError("its data does not have the size that its headers give");
  if (reached > split_.point.offset + 3 * margin && reached + margin < split_.end)
    return recent_.clear();
  if (recent_.size() > 4 * margin) recent_.erase(0, recent_.size() - 3 * margin);
  recent_.append(out.data(), out.size());
}

}  // namespace mr::detail
