#pragma once

#include <cstdint>

#include "base/buffer.hpp"
#include "mr/detail/sinks.hpp"
#include "sort/run_format.hpp"

namespace mr::detail {

// Pairs end to end, in the order they came, each named by its offset: two u32 sizes, the key, the
// value.
class Arena {
 public:
  explicit Arena(std::size_t capacity) : bytes_(capacity) {}

  // The pair must have read_slack.
  std::uint32_t add(const Pair& pair) {
    const std::uint32_t offset = claim(pair.key_size, pair.value_size);
    char* key = bytes_.data() + offset + header_size;
    copy_with_slack(key, pair.key_data, pair.key_size);
    copy_with_slack(key + pair.key_size, pair.value_data, pair.value_size);
    return offset;
  }
  void add(std::string_view key, std::string_view value) {
    char* to = bytes_.data() + claim(key.size(), value.size()) + header_size;
    copy_bytes(to, key);
    copy_bytes(to + key.size(), value);
  }

  Pair at(std::uint32_t offset) const {
    const char* header = bytes_.data() + offset;
    const auto key_size = load<std::uint32_t>(header);
    return {header + header_size, header + header_size + key_size, key_size,
            load<std::uint32_t>(header + 4)};
  }
  [[gnu::always_inline]] void prefetch(std::uint32_t offset) const {
    __builtin_prefetch(bytes_.data() + offset);
  }

  // Calls visit(offset, pair) for each, in order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::uint32_t offset = 0; offset < size_;) {
      // Each offset depends on the pair before, which the CPU's own prefetching does not outrun.
      prefetch(offset + 2048);
      prefetch(offset + 2048 + 64);
      const Pair pair = at(offset);
      visit(offset, pair);
      offset += header_size + pair.key_size + pair.value_size;
    }
  }

  std::size_t size() const { return size_; }
  std::size_t count() const { return count_; }
  void clear() { size_ = count_ = 0; }
  void release_from(std::size_t offset) { bytes_.release_from(offset); }

 private:
  static constexpr std::uint32_t header_size = 8;

  std::uint32_t claim(std::size_t key_size, std::size_t value_size) {
    const auto offset = static_cast<std::uint32_t>(size_);
    size_ += header_size + key_size + value_size;
    ++count_;
    store(bytes_.data() + offset, key_size | value_size << 32U);
    return offset;
  }

  Buffer bytes_;
  std::size_t size_ = 0;
  std::size_t count_ = 0;
};

}  // namespace mr::detail
