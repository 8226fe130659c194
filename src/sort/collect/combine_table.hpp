#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/buffer.hpp"
#include "mr/detail/job_spec.hpp"
#include "sort/collect/arena.hpp"

namespace mr::detail {

// A hash index of the keys in an arena, for combining values in place.
class CombineTable {
 public:
  explicit CombineTable(std::size_t max_bytes);

  // Adds the pairs with new keys to the arena, and returns the updates that the rest call for.
  // They last until the next call. The table must not be full.
  std::span<const Combiner::Update> insert(std::span<const Pair> batch, Arena& arena);

  bool full() const { return count_ + PairSink::batch_size > max_slots_ / 2; }
  std::size_t max_bytes() const { return slots_.size() / 2 * 3; }
  void clear();

 private:
  void grow();

  const std::size_t max_slots_;
  std::array<std::uint64_t, 4> seeds_{};
  Buffer slots_;  // of u64: a hash that is never 0, then an offset in the arena
  std::size_t slot_count_;
  std::size_t count_ = 0;
  std::array<Combiner::Update, PairSink::batch_size> updates_{};
};

}  // namespace mr::detail
