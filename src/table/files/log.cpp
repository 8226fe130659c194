#include "table/files/log.hpp"

#include <fmt/format.h>

#include "base/buffer.hpp"
#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/fields.hpp"
#include "base/text.hpp"
#include "rpc/fault.hpp"

namespace mr::detail::tables {
namespace {

constexpr std::string_view log_heading = "mrapp log 1\n\n\n\n\n";
constexpr std::string_view frame_mark = "\xf6mrl";
constexpr std::size_t frame_size = 32;
constexpr std::size_t large_piece = 64 * KiB;

struct LogFrame {
  std::uint32_t size = 0;
  std::uint64_t synced = 0;  // how much of the log was durable when it was written
  std::uint64_t sum = 0;     // of the record

  // With its place in the checksum, so that a frame inside a value is not taken for one.
  std::string encode(std::uint64_t offset) const {
    const std::string fields = std::string(frame_mark) + to_bytes(std::tuple(size, synced, sum));
    return fields + to_bytes(checksum(fields) + offset);
  }
  static std::optional<LogFrame> decode(std::string_view bytes, std::uint64_t offset) {
    if (bytes.size() < frame_size) return std::nullopt;
    FieldReader fields(bytes.substr(frame_mark.size()));
    const LogFrame frame{fields.number<std::uint32_t>(), fields.number<std::uint64_t>(),
                         fields.number<std::uint64_t>()};
    return bytes.starts_with(frame.encode(offset)) ? std::optional(frame) : std::nullopt;
  }
};

}  // namespace

LogWriter::LogWriter(const std::string& path)
    : file_(File::create(path)), pending_(log_heading), size_(pending_.size()) {
  sync();
}

LogWriter::LogWriter(const std::string& path, std::uint64_t size)
    : file_(File::change(path)), size_(size), synced_(size) {
  file_.write_at(size, {});
}

void LogWriter::append(std::span<const std::string_view> pieces) {
  RunningChecksum sum;
  std::size_t size = 0;
  for (const std::string_view piece : pieces) {
    sum.add(piece);
    size += piece.size();
  }
  if (size > UINT32_MAX) throw IoError("write", file_.path(), EFBIG);
  pending_ += LogFrame{static_cast<std::uint32_t>(size), synced_, sum.value()}.encode(size_);
  size_ += frame_size + size;
  for (const std::string_view piece : pieces) {
    if (piece.size() < large_piece) {
      pending_ += piece;
      continue;
    }
    write_pending();
    file_.write(piece);
  }
  if (pending_.size() >= 4 * large_piece) write_pending();
}

void LogWriter::write_pending() {
  file_.write(pending_);
  pending_.clear();
}

void LogWriter::start_sync() {
  if (size_ - synced_ < large_piece) return;
  write_pending();
  file_.start_writeback();
}

// The successor seals and then reads, and this writes and then looks. So one sees the other.
void LogWriter::sync() {
  try {
    write_pending();
    file_.sync();
    synced_ = size_;
    if (file_.status().owner_may_write) return;
  } catch (const IoError& error) {
    if (!error.is_gone()) throw;
  }
  throw ServiceError(Fault::expired, quote(file_.path()) + " has been sealed by a successor");
}

void seal_log(const std::string& path) { File::open(path).make_read_only(); }

DamagedLog::DamagedLog(const std::string& path, std::uint64_t at)
    : Error(Status::failed,
            fmt::format("the log {} is damaged at offset {}; restore it, or give up what "
                        "follows with table check --accept-loss",
                        quote(path), at)),
      offset(at) {}

LogReader::LogReader(const std::string& path)
    : file_(File::open(path)), end_(file_.status().size), offset_(log_heading.size()) {
  if (read(0, offset_) != log_heading) throw DamagedLog(path, 0);
}

std::string LogReader::read(std::uint64_t offset, std::uint64_t most) const {
  std::string bytes(std::min(most, end_ - offset), '\0');
  file_.read_exactly(offset, bytes.data(), bytes.size());
  return bytes;
}

bool LogReader::next(std::string& record) {
  if (end_ - offset_ < frame_size) return false;
  const auto frame = LogFrame::decode(read(offset_, frame_size), offset_);
  const std::uint64_t size = frame_size + (frame ? frame->size : 0);
  if (size > end_ - offset_) return false;
  if (frame) {
    record.resize(frame->size);
    file_.read_exactly(offset_ + frame_size, record.data(), record.size());
    if (checksum(record) == frame->sum) return offset_ += size, true;
  }
  if (!is_torn(size)) throw DamagedLog(file_.path(), offset_);
  return false;
}

// A power cut may leave sectors of zeros among what was never synced. Anything else is damage, and
// so are zeros that a later frame knows to have been synced.
bool LogReader::is_torn(std::uint64_t size) const {
  constexpr std::size_t sector = 512;
  const std::string bad = read(offset_, size + sector);
  bool has_hole = false;
  for (std::size_t at = 0; at < size; at += sector - (offset_ + at) % sector) {
    const auto piece = std::string_view(bad).substr(at, sector - (offset_ + at) % sector);
    has_hole |=
        piece.find_first_not_of('\0') == std::string_view::npos && (at == 0 || piece.size() >= 8);
  }
  for (std::uint64_t start = offset_; has_hole && start < end_; start += MiB) {
    const std::string bytes = read(start, MiB + frame_size);
    for (std::size_t at = 0; (at = bytes.find(frame_mark, at)) != std::string::npos; ++at) {
      const auto later = LogFrame::decode(std::string_view(bytes).substr(at), start + at);
      if (later && later->synced > offset_) return false;
    }
  }
  return has_hole;
}

}  // namespace mr::detail::tables
