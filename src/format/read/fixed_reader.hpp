#pragma once

#include <vector>

#include "format/codec/input_stream.hpp"
#include "format/read/record_reader.hpp"

namespace mr::detail {

// Records of one size. With `blank` there is no file, and every byte is zero.
class FixedReader final : public RecordReader {
 public:
  FixedReader(const Budget& budget, std::size_t record_size, bool blank);

  bool can_split(const InputFile& input) const override;
  void check(InputFile& input, bool look_inside) override;
  std::size_t records_in_chunk() const override { return count_; }

 private:
  void start(std::uint64_t begin, std::uint64_t end) override;
  std::optional<Records> read(Unit unit) override;
  void require_whole_records(const std::string& path, std::uint64_t size) const;

  const std::size_t record_size_;
  std::vector<RecordSpan> spans_;  // of a full chunk
  RecordSpan block_;
  Buffer buffer_;

  std::uint64_t next_ = 0;  // in records
  std::uint64_t end_ = 0;
  std::size_t count_ = 0;
};

}  // namespace mr::detail
