#include "format/codec/input_stream.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {

InputStream::InputStream(InputFile input, bool text, const Budget& budget)
    : input_(std::move(input)),
      file_(open_input(input_)),
      size_(input_.size),
      head_(head_size, '\0') {
  head_.resize(file_->read_at(0, head_.data(), head_.size()));
  if (input_.size == 0 && !head_.empty()) {
    throw Fatal(quote(path()) + " does not tell its size; copy it to an ordinary file");
  }
  if (raw()) return;
  start_decompressing(read_from(*file_, head_.size()), text, budget);
}

InputStream::InputStream(const InputStream& archive, std::string path, ReadNext member, bool text,
                         const Budget& budget)
    : input_{std::move(path)},
      archive_(&archive),
      member_(std::move(member)),
      size_(unknown_size),
      head_(head_size, '\0') {
  head_.resize(read_next(head_));
  start_decompressing(member_, text, budget);
}

// If head_ is that of a compressed file, it becomes that of the file's contents.
void InputStream::start_decompressing(ReadNext rest, bool text, const Budget& budget) {
  const Compression named = compression_by_name(path());
  if (!text && named == Compression::plain) return;
  const Compression compression = compression_of_file(head_, named);
  if (compression == Compression::plain) {
    if (named != Compression::plain) fail_misnamed(*this, name_of(named));
    return;
  }
  compression_ = compression;
  decompressor_.emplace(compression, head_, std::move(rest), budget);
  size_ = unknown_size;
  read_to_ = 0;
  head_.resize(head_size);
  head_.resize(read_next(head_));

  const Compression named_inside = compression_by_name(without_compression_suffix(path()));
  if (!text && named_inside == Compression::plain) return;
  if (const auto inside = compression_of_frame(head_, named_inside); inside != Compression::plain) {
    throw Fatal(fmt::format("{} is compressed twice, {} inside {}; decompress it once",
                            quote(path()), name_of(inside), name_of(decompressor_->compression())));
  }
}

void InputStream::enter(IndexedStream::Split split, const Budget& budget) {
  decompressor_.reset();
  size_ = input_.length;
  indexed_.emplace(*file_, size_, std::move(split), budget);
}

std::size_t InputStream::read_at(std::uint64_t offset, char* to, std::size_t size) {
  const std::size_t from_head = offset < head_.size() ? head_.copy(to, size, offset) : 0;
  offset += from_head;
  size = std::min(size - from_head, size_ - std::min(offset, size_));
  if (size == 0) return from_head;
  if (indexed_) {
    try {
      indexed_->read_at(offset, {to + from_head, size});
    } catch (const CodecError& error) {
      fail(error);
    }
    return from_head + size;
  }
  if (!seekable()) {
    if (offset != read_to_) {
      throw std::logic_error("a reader cannot seek in a compressed file or in an archive");
    }
    return from_head + read_next({to + from_head, size});
  }
  if (file_->read_at(offset, to + from_head, size) != size) fail_changed_input(path());
  return from_head + size;
}

std::size_t InputStream::read_next(std::span<char> out) {
  std::size_t size = 0;
  try {
    size = decompressor_ ? decompressor_->read(out) : member_(out);
  } catch (const CodecError& error) {
    fail(error);
  }
  read_to_ += size;
  if (size < out.size()) size_ = read_to_;
  return size;
}

void InputStream::fail(const CodecError& error) const {
  require_unchanged();
  fail_decompression(path(), decompressor_ ? decompressor_->compression() : compression_, error);
}

void InputStream::read_to_end() {
  for (std::string rest; size_ == unknown_size; read_next(rest)) rest.resize(64 * KiB);
}

void InputStream::require_unchanged() const {
  if (archive_ != nullptr) return archive_->require_unchanged();
  if (!input_.matches(file_->status())) fail_changed_input(path());
}

void fail_decompression(const std::string& path, Compression compression, const CodecError& error) {
  throw Fatal(fmt::format("cannot decompress {} ({}): {}", quote(path), name_of(compression),
                          error.what()));
}

void fail_misnamed(const InputStream& stream, const char* format) {
  if (stream.head().empty()) {
    throw Fatal(fmt::format(
        "{} is empty (0 bytes), which no {} file is; if it was not cut short, remove it",
        quote(stream.path()), format));
  }
  throw Fatal(fmt::format(
      "{} does not start as {} data does; it is damaged, or else rename it or give --raw",
      quote(stream.path()), format));
}

}  // namespace mr::detail
