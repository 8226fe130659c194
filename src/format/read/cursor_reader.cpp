#include "format/read/cursor_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/codec/text_check.hpp"

namespace mr::detail {
namespace {

// A reader may look this far past a record of the largest size.
constexpr std::size_t lookahead = 128 * KiB;

}  // namespace

CursorReader::CursorReader(std::unique_ptr<AnyReader> reader, const Budget& budget)
    : RecordReader(reader->traits(), budget),
      reader_(std::move(reader)),
      buffer_(budget.record() + lookahead + budget.transfer()) {}

void CursorReader::check(InputFile& input, bool look_inside) {
  if (const auto length = reader_->measure(input.path, input.selector)) {
    input.length = std::max<std::uint64_t>(*length, 1);
  }
  if (auto splits = reader_->plan_splits(input.path, input.selector)) {
    input.length = splits->empty() ? 1 : 0;
    for (Split& split : *splits)
      input.length += split.size = std::max<std::uint64_t>(split.size, 1);
    if (traits_.splittable || traits_.opens_file ||
        std::ranges::count(*splits, "", &Split::name) > 0) {
      refuse(
          "a reader that plans its splits must name each, and have the traits {.splittable = "
          "false, .opens_file = false}");
    }
    input.splits = std::make_shared<const std::vector<Split>>(std::move(*splits));
  }
  if (look_inside && traits_.opens_file) look_into(input, !traits_.lone_cr_ends_line);
}

void CursorReader::start(std::uint64_t begin, std::uint64_t end) {
  begin_ = begin;
  end_ = end;
  seek(begin);
  if (traits_.text && stream_ && begin == 0) {
    check_text_head(*stream_, true);
    peek(text_start(*stream_));
    skip(text_start(*stream_));
    end_ = std::max(end_, offset_ + 1);  // the first record counts as at 0
  }
  reader_->start(*this);
}

std::optional<Records> CursorReader::read(Unit /*unit*/) {
  Records records{.spans = {&span_, 1}};
  return next_record(records) ? std::optional(records) : std::nullopt;
}

void CursorReader::fail_too_many_records() const {
  fail(begin_, "the split " + quote(split_name_) + " has more records than its planned size");
}

void CursorReader::fill(std::size_t size) {
  while (ahead_.size() < size && stream_ && offset_ + ahead_.size() < stream_->size()) {
    const std::size_t held = ahead_.size();
    if (held > record_limit() + lookahead) {
      fail(offset(),
           fmt::format("the record is longer than the limit of {} (an eighth of --memory, "
                       "and 512 MiB at most); raise --memory{}",
                       format_bytes(record_limit()), hint_at_long_record(head())));
    }
    if (held > 0 && ahead_.data() != buffer_.data())
      std::memmove(buffer_.data(), ahead_.data(), held);
    // Past the split only the last record's tail is wanted, and that is usually short.
    const std::uint64_t position = offset_ + held;
    const std::uint64_t useful = 4 * KiB + (position < end_ ? end_ - position : held);
    const std::size_t added =
        stream_->read_at(position, buffer_.data() + held, std::min(useful, budget_.transfer()));
    ahead_ = {buffer_.data(), held + added};
  }
}

void CursorReader::seek(std::uint64_t offset) {
  offset_ = offset;
  ahead_ = {};
}

std::string CursorReader::read_at(std::uint64_t offset, std::size_t size) {
  if (stream_ == nullptr) throw std::logic_error("a reader that opens no file cannot read it");
  std::string bytes(std::min(size, file_size() - std::min(offset, file_size())), '\0');
  bytes.resize(stream_->read_at(offset, bytes.data(), bytes.size()));
  return bytes;
}

std::optional<Line> CursorReader::peek_line(std::size_t ahead) {
  for (std::size_t searched = ahead;;) {
    const std::string_view bytes = peek(searched + 1);
    if (bytes.size() <= ahead) return std::nullopt;
    const std::size_t feed = bytes.find('\n', searched);
    if (feed != std::string_view::npos) {
      const std::size_t end = feed > ahead && bytes[feed - 1] == '\r' ? feed - 1 : feed;
      return Line{bytes.substr(ahead, end - ahead), bytes.substr(end, feed + 1 - end)};
    }
    if (bytes.size() > searched) {
      searched = bytes.size();
      continue;
    }
    if (!input_.raw && offset() + ahead <= byte_order_mark.size() &&
        bytes.find('\r') != std::string_view::npos && bytes.find('\n') == std::string_view::npos) {
      fail_cr_endings(path());
    }
    return Line{bytes.substr(ahead), {}};
  }
}

void CursorReader::skip_to_line() {
  if (begin_ == 0) return;
  for (seek(begin_ - 1); !done();) {
    const std::size_t feed = peek(1).find('\n');
    skip(feed == std::string_view::npos ? ahead_.size() : feed + 1);
    if (feed != std::string_view::npos) return;
  }
}

void CursorReader::fail(std::uint64_t offset, const std::string& why) const {
  if (stream_) stream_->require_unchanged();
  throw Fatal(fmt::format("at offset {} of {}: {}", offset, quote(path()), why));
}

}  // namespace mr::detail
