#pragma once

#include <memory>
#include <optional>

#include "format/codec/input_stream.hpp"
#include "format/read/record_reader.hpp"
#include "mr/reader.hpp"

namespace mr::detail {

// Runs a reader of the public kind. Each chunk is one record: the reader's own object.
class CursorReader final : public RecordReader, Cursor {
 public:
  CursorReader(std::unique_ptr<AnyReader> reader, const Budget& budget);

  void check(InputFile& input, bool look_inside) override;
  std::size_t records_in_chunk() const override { return marked_records_; }

  // As next(), but only within one file or member. It is for the loop over all records.
  bool next_record(Records& records) {
    mark(offset(), 1);
    records.object = reader_->next(*this);
    if (records.object == nullptr) return false;
    // A record is known by its offset, so those of a planned split are numbered.
    if (!split_name_.empty() && offset_++ == end_) fail_too_many_records();
    records.offset = marked_offset_;
    return true;
  }

 private:
  bool can_split_head(std::string_view head) const override { return reader_->can_split(head); }
  void start(std::uint64_t begin, std::uint64_t end) override;
  std::optional<Records> read(Unit unit) override;
  const std::string& path() const override { return stream_ ? stream_->path() : input_.path; }
  const std::string& selector() const override { return input_.selector; }
  std::string_view split_name() const override { return split_name_; }
  std::uint64_t file_size() const override { return stream_ != nullptr ? stream_->size() : end_; }
  bool is_sample() const override { return is_sample_; }
  std::size_t record_limit() const override { return budget_.record(); }
  void fill(std::size_t size) override;
  void seek(std::uint64_t offset) override;
  std::string read_at(std::uint64_t offset, std::size_t size) override;
  std::string_view head() override { return stream_ ? stream_->head() : ""; }
  std::optional<Line> peek_line(std::size_t ahead) override;
  void skip_to_line() override;
  [[noreturn]] void fail(std::uint64_t offset, const std::string& why) const override;

  [[noreturn]] void fail_too_many_records() const;

  std::unique_ptr<AnyReader> reader_;
  Buffer buffer_;
  RecordSpan span_;
};

}  // namespace mr::detail
