#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "base/budget.hpp"
#include "base/buffer.hpp"
#include "sort/run_format.hpp"
#include "sort/spill_file.hpp"

namespace mr::detail {

struct SegmentRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint32_t largest_block = 0;
};

// Writes segments one after another into a file.
class RunWriter {
 public:
  explicit RunWriter(const Budget& budget);

  void open(SpillFile& file);

  // `shared` is the count of whole columns in common with the key before, or same_key. The key
  // and value must have read_slack.
  void add(std::uint32_t shared, std::string_view key, std::string_view value,
           std::string_view before_value = {}) {
    key.remove_prefix(shared == same_key ? key.size() : shared * column_size);
    if (key.size() + value.size() > block_size_) [[unlikely]] {
      return add_large(shared, key, before_value, value);
    }
    char* next = store_sizes(cursor_, shared, key.size(), before_value.size() + value.size());
    copy_with_slack(next, key.data(), key.size());
    next = std::ranges::copy(before_value, next + key.size()).out;
    copy_with_slack(next, value.data(), value.size());
    cursor_ = next + value.size();
    if (cursor_ >= block_ + block_size_) [[unlikely]] {
      end_block();
    }
  }

  SegmentRange end_segment();
  void flush();

 private:
  static char* store_sizes(char* to, std::uint32_t shared, std::size_t suffix, std::size_t value) {
    to = store_varint(to, static_cast<std::uint32_t>(shared + 1));
    return store_varint(store_varint(to, suffix), value);
  }
  void add_large(std::uint32_t shared, std::string_view suffix, std::string_view before_value,
                 std::string_view value);
  void end_block();
  void count_block(std::size_t size);

  const std::size_t block_size_;
  const std::size_t write_size_;
  Buffer buffer_;
  SpillFile* file_ = nullptr;
  char* block_ = nullptr;  // the header of the open block
  char* cursor_ = nullptr;
  SegmentRange segment_;
};

}  // namespace mr::detail
