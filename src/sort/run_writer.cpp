#include "sort/run_writer.hpp"

#include "base/checksum.hpp"

namespace mr::detail {
namespace {

void store_header(char* header, std::size_t size, std::uint64_t sum) {
  store(header, static_cast<std::uint32_t>(size));
  store(header + sizeof(std::uint32_t), sum);
}

}  // namespace

RunWriter::RunWriter(const Budget& budget)
    : block_size_(budget.block()),
      write_size_(budget.transfer()),
      buffer_(write_size_ + 3 * block_size_) {}

void RunWriter::open(SpillFile& file) {
  file_ = &file;
  block_ = buffer_.data();
  cursor_ = block_ + block_header_size;
  segment_ = {.offset = file.size()};
}

void RunWriter::count_block(std::size_t size) {
  segment_.size += size;
  segment_.largest_block = std::max(segment_.largest_block, static_cast<std::uint32_t>(size));
}

void RunWriter::end_block() {
  const std::string_view pairs(block_ + block_header_size, cursor_);
  if (pairs.empty()) return;
  store_header(block_, pairs.size(), checksum(pairs));
  count_block(block_header_size + pairs.size());
  block_ = cursor_;
  // Aligned writes let the page cache use large pages.
  const auto filled = static_cast<std::size_t>(block_ - buffer_.data());
  const std::size_t to_boundary = write_size_ - (file_->start() + file_->size()) % write_size_;
  if (filled >= to_boundary) {
    file_->write({buffer_.data(), to_boundary});
    std::memmove(buffer_.data(), buffer_.data() + to_boundary, filled - to_boundary);
    block_ -= to_boundary;
  }
  cursor_ = block_ + block_header_size;
}

void RunWriter::flush() {
  end_block();
  file_->write({buffer_.data(), block_});
  block_ = buffer_.data();
  cursor_ = block_ + block_header_size;
}

// A block of its own, written from where the pair lies.
void RunWriter::add_large(std::uint32_t shared, std::string_view suffix,
                          std::string_view before_value, std::string_view value) {
  flush();
  const std::size_t value_size = before_value.size() + value.size();
  const std::string_view sizes(cursor_, store_sizes(cursor_, shared, suffix.size(), value_size));
  const std::size_t size = sizes.size() + suffix.size() + value_size;
  store_header(block_, size, checksum_joined({sizes, suffix, before_value, value}));
  file_->write({block_, block_header_size + sizes.size()});
  for (const std::string_view piece : {suffix, before_value, value}) file_->write(piece);
  count_block(block_header_size + size);
}

SegmentRange RunWriter::end_segment() {
  end_block();
  return std::exchange(segment_, {.offset = segment_.offset + segment_.size});
}

}  // namespace mr::detail
