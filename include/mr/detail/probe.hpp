#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "mr/detail/sinks.hpp"

namespace mr::detail {

// Unwinds a cancelled task. Not a std::exception, so that user code lets it pass.
struct Cancelled {};

enum class Step : std::uint8_t { engine, setup, map, combine, partition, reduce, teardown };

// Where a running task is. The task's thread writes it; the worker's main thread and the crash
// handler read it, and the main thread sets `cancelled`.
struct Probe {
  std::atomic<bool> cancelled{false};
  std::atomic<Step> stage{Step::engine};
  std::atomic<std::uint32_t> file{0};
  std::atomic<std::uint64_t> position{0};     // a map's byte offset; a reduce's count of keys
  std::atomic<std::uint64_t> beats{0};        // all other progress
  std::atomic<std::uint64_t> reads{0};        // of scratch; odd while one lasts
  std::atomic<const Pair*> subject{nullptr};  // the key being combined, partitioned or reduced

  // If `file` is an archive: the name in it of the member being mapped, shortened to fit and ended
  // by a NUL, and the position at which that starts. Not for the main thread.
  std::array<char, 256> member{};
  std::uint64_t member_offset = 0;

  void check() const {
    if (cancelled.load(std::memory_order_relaxed)) [[unlikely]] {
      throw Cancelled{};
    }
  }
  void reach(std::uint64_t record) {
    position.store(record, std::memory_order_relaxed);
    check();
  }
  void beat() {
    beats.store(beats.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    check();
  }
  // Changes whenever the task moves on.
  std::uint64_t mark() const { return position + (beats << 32U) + (std::uint64_t{file} << 48U); }
  void enter(Step next) { stage.store(next, std::memory_order_relaxed); }
  void look_at(const Pair* pair) { subject.store(pair, std::memory_order_relaxed); }
};

}  // namespace mr::detail
