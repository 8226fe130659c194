// For a map whose records are so small that a pair for each would be most of the job's cost.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "mr/task.hpp"

namespace mr {

// Gathers records by the number of their bin, and emits that number with a block of them, end to
// end. The job is an mr::Job<std::uint64_t, std::string_view>. Its reduce gets each bin's records
// in input order. No record is cut, but where blocks end depends on --memory and on the splits.
class Bins {
 public:
  static constexpr std::size_t largest_record = 64;

  // Call it in setup(). It takes up to a sixteenth of --memory.
  void open(const Task& task) {
    count_ = std::max(least_count, 32 * std::uint64_t{task.partitions()});
    const std::size_t memory = std::min<std::size_t>(task.memory() / 16, 32 << 20);
    slots_.assign(std::min(std::bit_ceil(count_), std::bit_floor(memory / 128)), {});
    block_size_ = std::min<std::size_t>(memory / slots_.size() - sizeof(Slot), 1024 - 64);
    if (task.is_sample()) {  // it needs a key for each record
      slots_.resize(1);
      block_size_ = largest_record;
    }
    last_slot_ = slots_.size() - 1;
    blocks_.resize(slots_.size() * block_size_);
  }

  // One of enough bins to fill the partitions evenly, by the hash's top bits. It depends only on R.
  std::uint64_t bin_of(std::uint64_t hash) const { return (hash >> 32U) * count_ >> 32U; }

  // Returns where to write a record of `size` bytes, before the next call. All largest_record bytes
  // there may be overwritten. Any number can be a bin.
  [[gnu::always_inline]] char* add(std::uint64_t bin, std::size_t size, auto& out) {
    if (size > largest_record) throw std::length_error("a record in a bin is over 64 bytes");
    const std::size_t index = (bin + (bin >> 32U) * 0x9e3779b1) & last_slot_;
    Slot& slot = slots_[index];
    if (slot.bin != bin || slot.size + largest_record > block_size_) [[unlikely]] {
      emit(index, out);
      slot.bin = bin;
    }
    char* const record = &blocks_[index * block_size_ + slot.size];
    slot.size += size;
    __builtin_prefetch(record + largest_record, 1);
    return record;
  }

  // Call it in teardown().
  void flush(auto& out) {
    for (std::size_t index = 0; index < slots_.size(); ++index) emit(index, out);
  }

 private:
  static constexpr std::uint64_t least_count = 4096;

  // Bins that share a slot take turns.
  struct Slot {
    std::uint64_t bin = 0;
    std::size_t size = 0;
  };

  [[gnu::noinline]] void emit(std::size_t index, auto& out) {
    Slot& slot = slots_[index];
    if (slot.size > 0)
      out.emit(slot.bin, std::string_view(&blocks_[index * block_size_], slot.size));
    slot.size = 0;
  }

  std::uint64_t count_ = 0;
  std::size_t last_slot_ = 0;
  std::size_t block_size_ = 0;  // no power of two, which would crowd a few sets of the CPU's cache
  std::vector<Slot> slots_;
  std::vector<char> blocks_;
};

}  // namespace mr
