#include "format/write/file_sink.hpp"

namespace mr::detail {

FileSink::FileSink(const std::string& path, const Buffer& buffer, Compression compression,
                   bool is_read_soon)
    : file_(File::create(path)), begin_(buffer.data()) {
  if (is_read_soon) frees_cache_ = false;
  cursor_ = begin_;
  end_ = begin_ + buffer.size();
  if (compression == Compression::plain) return;
  compressor_ = make_compressor(compression);
  packed_.resize(buffer.size());
}

void FileSink::overflow(std::string_view bytes) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    // Whole buffers keep the writes aligned, which the page cache takes faster.
    const std::string_view head = bytes.substr(0, room());
    copy_bytes(cursor_, head);
    write_through({begin_, cursor_ + head.size()});
    cursor_ = begin_;
    bytes.remove_prefix(head.size());
    const std::size_t whole = bytes.size() / room() * room();
    write_through(bytes.substr(0, whole));
    write(bytes.substr(whole));
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

void FileSink::write_through(std::string_view bytes) {
  if (!bytes.empty()) compressor_ ? compress(bytes) : write_to_file(bytes);
}

// Given nothing, it ends the stream.
void FileSink::compress(std::string_view bytes) {
  for (const bool last = bytes.empty(); last || !bytes.empty();) {
    std::span<char> room = packed_;
    const bool ended = compressor_->step(bytes, room);
    write_to_file({packed_.data(), room.data()});
    if (ended) return;
  }
}

void FileSink::write_to_file(std::string_view bytes) {
  file_.write(bytes);
  written_ += bytes.size();
  if (written_ - written_back_ < 4 * MiB) return;
  file_.start_writeback();
  written_back_ = written_;
  // The disk lags behind, so the last pages are left, and the others are offered several times.
  constexpr std::uint64_t lag = 24 * MiB;
  if (written_ <= lag) return;
  // NFS holds on to pages until a sync, and Linux would call on every core to try them again.
  if (!frees_cache_.has_value()) frees_cache_ = file_.is_on_local_disk();
  const std::uint64_t begin = written_ - std::min<std::uint64_t>(written_, 256 * MiB);
  if (*frees_cache_) file_.free_cache(begin, written_ - lag - begin);
}

std::uint64_t FileSink::close() {
  overflow({});
  if (compressor_) compress({});
  file_.close();
  return written_;
}

}  // namespace mr::detail
