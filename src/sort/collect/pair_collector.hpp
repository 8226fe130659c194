#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/budget.hpp"
#include "sort/collect/arena.hpp"
#include "sort/collect/combine_table.hpp"
#include "sort/collect/run_sorter.hpp"

namespace mr::detail {

// The user's combiner or partitioner threw, on a key that some earlier record emitted.
class KeyFailure : public std::runtime_error {
 public:
  KeyFailure(Step in, std::string_view on, const std::string& cause)
      : std::runtime_error(cause), stage(in), key(on) {}
  Step stage;
  std::string key;
};

// A key or value is past the limit on a record.
class PairTooLarge : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Takes what a map task emits: combines it, and spills a run whenever memory is full. One
// collector serves task after task, so that its memory is touched for the first time only once.
class PairCollector final : public PairSink {
 public:
  explicit PairCollector(const Budget& budget);

  // The file and all that `target` points to must outlive the task.
  void open(RunTarget target, SpillFile& file);
  // Call drain() before the bytes of `input` change.
  void set_input(std::string_view input) { input_ = input; }
  void drain() override;
  // The pairs that follow are from this position of the joined input, up to the next cut.
  void set_position(std::uint64_t position) {
    drain();
    sorter_.set_position(position);
  }
  // Throws any earlier failure again, which user code may have caught.
  Location seal();

  std::uint64_t pairs_taken() const { return taken_; }

 private:
  void add_large(std::string_view key, std::string_view value) override;
  void take(std::span<const Pair> batch);
  void make_room(std::size_t bytes);
  void spill();
  template <class Work>
  void guarded(Work work);

  const Budget budget_;
  Arena arena_;
  RunSorter sorter_;
  std::optional<CombineTable> table_;
  std::size_t arena_peak_ = 0;  // the most that is resident
  std::size_t pairs_peak_ = 0;

  RunTarget target_;
  bool hashing_ = false;
  bool distinct_ = true;
  std::uint64_t taken_ = 0;
  std::uint64_t hashed_in_run_ = 0;
  std::exception_ptr failure_;
};

}  // namespace mr::detail
