#include "format/input/input_digest.hpp"

#include <algorithm>

#include "base/buffer.hpp"

namespace mr::detail {
namespace {

// A reader looks at a file's head for its format, and before its piece for the end of a record.
constexpr std::uint64_t context_bytes = 4 * KiB;
// A task that reads little of a large file is not made to read the rest.
constexpr std::uint64_t most_passed_over = 64 * MiB;
constexpr std::uint64_t digest_step = 256 * KiB;

// A file that has become shorter gives another sum.
void add_range(RunningChecksum& sum, const OpenFile& file, std::uint64_t begin, std::uint64_t end) {
  std::string bytes(std::min(end - begin, digest_step), '\0');
  for (; begin < end; begin += bytes.size()) {
    sum.add({bytes.data(), file.read_at(begin, bytes.data(), std::min(end - begin, digest_step))});
  }
}

}  // namespace

void MapDigester::begin_piece(const InputFile& file, const Piece& piece, bool is_last) {
  is_last_ = is_last;
  file_ = &file;
  next_ = piece.offset;
  end_ = piece.offset + piece.size;
  known_ &= file.length == 0;  // or else its pieces are not ranges of bytes
  if (!known_) return;
  if (next_ > 0) {
    const auto opened = open_input(file);
    const std::uint64_t size = std::min(next_, context_bytes);
    add_range(sum_, *opened, 0, size);
    add_range(sum_, *opened, next_ - size, next_);
  }
  observe_reads(this);
}

void MapDigester::on_read(const std::string& path, std::uint64_t offset, std::string_view bytes) {
  if (!is_last_) bytes = bytes.substr(0, end_ - std::min(offset, end_));
  if (offset > next_ || offset + bytes.size() <= next_ || path != file_->path) return;
  sum_.add(bytes.substr(next_ - offset));
  next_ = offset + bytes.size();
}

void MapDigester::end_piece(std::uint64_t least_overrun) {
  observe_reads(nullptr);
  const std::uint64_t end = end_ + least_overrun;
  known_ &= thorough_ || next_ + most_passed_over >= end;
  if (known_ && next_ < end) add_range(sum_, *open_input(*file_), next_, end);
  next_ = std::max(next_, end);
}

MapDigest MapDigester::digest() const {
  if (!known_) return {MapDigest::unknown};
  return {std::max(sum_.value(), MapDigest::unknown + 1), next_ - end_};
}

std::optional<std::uint64_t> digest_whole_file(const InputFile& file,
                                               const std::atomic<bool>& cancelled) {
  const auto opened = open_input(file);
  RunningChecksum sum;
  for (std::uint64_t begin = 0; begin < file.size; begin += digest_step) {
    if (cancelled) return std::nullopt;
    add_range(sum, *opened, begin, std::min(begin + digest_step, file.size));
  }
  return std::max<std::uint64_t>(sum.value(), 1);
}

}  // namespace mr::detail
