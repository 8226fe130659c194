#include "format/read/line_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/errors.hpp"
#include "base/scan.hpp"
#include "base/text.hpp"
#include "format/codec/text_check.hpp"

namespace mr::detail {

LineReader::LineReader(const Budget& budget, std::string delimiter)
    : RecordReader({.text = true, .splits_compressed = true}, budget),
      lines_(delimiter.empty()),
      delimiter_(lines_ ? "\n" : std::move(delimiter)),
      record_limit_(budget.record()),
      chunk_size_(budget.transfer()),
      buffer_(record_limit_ + 2 * chunk_size_ + 2 * delimiter_.size()),
      ends_((chunk_size_ + 128) * sizeof(std::uint32_t)) {}

void LineReader::check(InputFile& input, bool look_inside) {
  if (look_inside) look_into(input, lines_);
}

void LineReader::start(std::uint64_t begin, std::uint64_t end) {
  range_end_ = end;
  text_start_ = text_start(*stream_);
  buffer_offset_ = text_start_;
  filled_ = scanned_ = returned_ = 0;

  if (begin == 0) {
    check_text_head(*stream_, lines_);
    range_end_ = std::max(range_end_, text_start_ + 1);  // the first record counts as at 0
  } else if (!skip_to_first_record(begin)) {
    range_end_ = 0;
  }
}

// A position before `offset` from which a forward search finds the same delimiters as one from
// the start of the file. That needs care only if the delimiter can overlap itself, as "\n\n" does.
std::uint64_t LineReader::find_safe_start(std::uint64_t offset) {
  const std::size_t size = delimiter_.size();
  std::uint64_t start = std::max(text_start_, offset - std::min<std::uint64_t>(offset, size));
  std::string window;
  std::uint64_t window_offset = start;
  while (size > 1 && start > text_start_) {
    const std::uint64_t first = std::max(text_start_ + size - 1, start) - (size - 1);
    if (first < window_offset) {
      window_offset =
          std::max(text_start_ + InputStream::head_size, first) - InputStream::head_size;
      window.resize(start + size - window_offset);
      window.resize(stream_->read_at(window_offset, window.data(), window.size()));
      if (window.size() < start - window_offset) fail_changed_input(stream_->path());
    }
    const auto around =
        std::string_view(window).substr(first - window_offset, start - first + size - 1);
    const std::size_t straddling = around.find(delimiter_);
    if (straddling == std::string_view::npos) break;
    start = first + straddling;
  }
  return start;
}

bool LineReader::skip_to_first_record(std::uint64_t offset) {
  buffer_offset_ = find_safe_start(offset);
  filled_ = 0;
  while (read_position() < std::min(range_end_, stream_->size())) {
    read_more();
    find_ends();
    for (const std::uint32_t end : std::span(ends_.as<std::uint32_t>(), end_count_)) {
      if (buffer_offset_ + end >= offset) {
        scanned_ = end;
        discard(end);
        return true;
      }
    }
    discard(scanned_);
  }
  return false;
}

void LineReader::discard(std::size_t bytes) {
  if (bytes == 0) return;
  std::memmove(buffer_.data(), buffer_.data() + bytes, filled_ - bytes);
  buffer_offset_ += bytes;
  filled_ -= bytes;
  scanned_ -= std::min(scanned_, bytes);
}

void LineReader::read_more() {
  // Past the range only the last record's tail is wanted, and that is usually short.
  const std::uint64_t position = read_position();
  const std::uint64_t useful =
      InputStream::head_size + (position < range_end_ ? range_end_ - position : filled_);
  filled_ += stream_->read_at(position, buffer_.data() + filled_, std::min(chunk_size_, useful));
}

void LineReader::find_ends() {
  auto* const ends = ends_.as<std::uint32_t>();
  const std::size_t size = delimiter_.size();
  if (size == 1) {
    end_count_ = scanner().find_ends({buffer_.data() + scanned_, filled_ - scanned_}, delimiter_[0],
                                     static_cast<std::uint32_t>(scanned_), ends);
    scanned_ = filled_;
    return;
  }
  end_count_ = 0;
  while (const auto* found = static_cast<const char*>(
             memmem(buffer_.data() + scanned_, filled_ - scanned_, delimiter_.data(), size))) {
    scanned_ = static_cast<std::size_t>(found - buffer_.data()) + size;
    ends[end_count_++] = static_cast<std::uint32_t>(scanned_);
  }
  scanned_ = std::max(scanned_ + size - 1, filled_) - (size - 1);
}

// Counting lines is much faster than listing them, and a block needs only its first and last.
void LineReader::find_outer_ends() {
  const std::string_view text(buffer_.data() + scanned_, filled_ - scanned_);
  const std::size_t count = scanner().count(text, '\n');
  if (count <= 2) return find_ends();
  const auto* last = static_cast<const char*>(memrchr(text.data(), '\n', text.size()));
  ends_.as<std::uint32_t>()[0] = static_cast<std::uint32_t>(scanned_ + text.find('\n') + 1);
  ends_.as<std::uint32_t>()[1] = static_cast<std::uint32_t>(last + 1 - buffer_.data());
  end_count_ = 2;
  ends_left_out_ = count - 2;
  scanned_ = filled_;
}

// Leaves in ends_ at least one record, and none that starts past the range.
bool LineReader::fill_chunk(bool as_block) {
  if (buffer_offset_ >= std::min(range_end_, stream_->size())) return false;
  auto* const ends = ends_.as<std::uint32_t>();
  ends_left_out_ = 0;
  const auto scan = [&] {
    as_block&& read_position() <= range_end_ ? find_outer_ends() : find_ends();
  };
  for (scan(); end_count_ == 0; scan()) {
    if (filled_ > record_limit_ + delimiter_.size()) fail_too_long();
    if (read_position() == stream_->size()) {
      if (filled_ == 0) return false;
      check_cr_endings({buffer_.data(), filled_});
      ends[end_count_++] = static_cast<std::uint32_t>(filled_);
      unterminated_ = true;
      break;
    }
    read_more();
  }
  const auto* last = std::lower_bound(ends, ends + end_count_ - 1, range_end_ - buffer_offset_);
  end_count_ = static_cast<std::size_t>(last - ends) + 1;
  // Only the first can be longer than one read.
  if (ends[0] - ending_size(0, ends[0]) > record_limit_) fail_too_long();
  return true;
}

std::optional<Records> LineReader::read(Unit unit) {
  discard(std::exchange(returned_, 0));
  unterminated_ = false;
  if (!fill_chunk(lines_ && unit == Unit::block)) return std::nullopt;
  returned_ = ends_.as<std::uint32_t>()[end_count_ - 1];
  make_spans(lines_ ? unit : Unit::record);
  return Records{{buffer_.data(), returned_}, buffer_offset_, spans_};
}

std::size_t LineReader::ending_size(std::size_t begin, std::size_t end) const {
  if (unterminated_) return 0;
  if (!lines_) return delimiter_.size();
  return end - begin >= 2 && buffer_.data()[end - 2] == '\r' ? 2 : 1;
}

void LineReader::make_spans(Unit unit) {
  if (unit == Unit::block) {
    spans_.assign(1, {0, static_cast<std::uint32_t>(returned_)});
    return;
  }
  spans_.resize(end_count_);
  std::uint32_t begin = 0;
  for (std::size_t i = 0; i < end_count_; ++i) {
    const std::uint32_t end = ends_.as<std::uint32_t>()[i];
    const std::size_t dropped = unit == Unit::record ? ending_size(begin, end) : 0;
    spans_[i] = {begin, static_cast<std::uint32_t>(end - begin - dropped)};
    begin = end;
  }
}

void LineReader::check_cr_endings(std::string_view first_record) const {
  if (lines_ && !stream_->raw() && buffer_offset_ == text_start_ &&
      first_record.find('\r') != std::string_view::npos &&
      first_record.find('\n') == std::string_view::npos) {
    fail_cr_endings(stream_->path());
  }
}

void LineReader::fail_too_long() const {
  throw Fatal(fmt::format(
      "the record at offset {} of {} is longer than the limit of {} (an eighth of --memory, and "
      "512 MiB at most); raise --memory, or name the records' ending with --delimiter{}",
      buffer_offset_, quote(stream_->path()), format_bytes(record_limit_),
      hint_at_long_record(stream_->head())));
}

}  // namespace mr::detail
