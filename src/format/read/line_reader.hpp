#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/budget.hpp"
#include "base/buffer.hpp"
#include "base/fs/file.hpp"
#include "format/codec/input_stream.hpp"
#include "format/read/record_reader.hpp"

namespace mr::detail {

// Records that end at a delimiter.
class LineReader final : public RecordReader {
 public:
  // An empty delimiter means LF or CRLF.
  LineReader(const Budget& budget, std::string delimiter);

  void check(InputFile& input, bool look_inside) override;
  std::size_t records_in_chunk() const override { return end_count_ + ends_left_out_; }

 private:
  void start(std::uint64_t begin, std::uint64_t end) override;
  std::optional<Records> read(Unit unit) override;
  bool skip_to_first_record(std::uint64_t offset);
  std::uint64_t find_safe_start(std::uint64_t offset);
  void discard(std::size_t bytes);
  void read_more();
  void find_ends();
  void find_outer_ends();
  bool fill_chunk(bool as_block);
  void make_spans(Unit unit);
  std::size_t ending_size(std::size_t begin, std::size_t end) const;
  void check_cr_endings(std::string_view first_record) const;
  [[noreturn]] void fail_too_long() const;

  std::uint64_t read_position() const { return buffer_offset_ + filled_; }

  const bool lines_;
  const std::string delimiter_;
  const std::size_t record_limit_;
  const std::size_t chunk_size_;

  std::uint64_t text_start_ = 0;  // past the BOM
  std::uint64_t range_end_ = 0;

  Buffer buffer_;
  std::uint64_t buffer_offset_ = 0;  // in the file
  std::size_t filled_ = 0;
  std::size_t scanned_ = 0;   // no delimiter that is not in ends_ starts before this
  std::size_t returned_ = 0;  // the size of the last chunk
  Buffer ends_;               // of std::uint32_t: where each record of the chunk ends
  std::size_t end_count_ = 0;
  std::size_t ends_left_out_ = 0;
  bool unterminated_ = false;  // the chunk is a last record with no ending
  std::vector<RecordSpan> spans_;
};

}  // namespace mr::detail
