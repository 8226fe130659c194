#include "format/read/fixed_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {

FixedReader::FixedReader(const Budget& budget, std::size_t record_size, bool blank)
    : RecordReader({.opens_file = !blank, .splits_compressed = true}, budget),
      record_size_(record_size),
      spans_(std::max<std::size_t>(budget.transfer() / record_size, 1)),
      buffer_(spans_.size() * record_size) {
  for (std::size_t i = 0; i < spans_.size(); ++i) {
    spans_[i] = {static_cast<std::uint32_t>(i * record_size),
                 static_cast<std::uint32_t>(record_size)};
  }
}

bool FixedReader::can_split(const InputFile& input) const {
  return !traits_.opens_file || input.raw ||
         (compression_by_name(input.path) == Compression::plain &&
          archive_by_name(input.path) == ArchiveFormat::plain);
}

void FixedReader::check(InputFile& input, bool /*look_inside*/) {
  if (can_split(input)) require_whole_records(input.path, input.size);
}

void FixedReader::require_whole_records(const std::string& path, std::uint64_t size) const {
  if (size % record_size_ == 0) return;
  throw Fatal(fmt::format("{} has {} bytes, which is not a whole number of {}-byte records",
                          quote(path), size, record_size_));
}

void FixedReader::start(std::uint64_t begin, std::uint64_t end) {
  next_ = (begin + record_size_ - 1) / record_size_;
  end_ = (end + record_size_ - 1) / record_size_;
}

std::optional<Records> FixedReader::read(Unit unit) {
  const std::uint64_t offset = next_ * record_size_;
  std::size_t size = std::min(spans_.size(), end_ - next_) * record_size_;
  if (stream_) {
    size = stream_->read_at(offset, buffer_.data(), size);
    require_whole_records(stream_->path(), offset + size);
  }
  count_ = size / record_size_;
  if (count_ == 0) return std::nullopt;
  next_ += count_;
  block_ = {0, static_cast<std::uint32_t>(size)};
  return Records{{buffer_.data(), size},
                 offset,
                 unit == Unit::block ? std::span(&block_, 1) : std::span(spans_.data(), count_)};
}

}  // namespace mr::detail
