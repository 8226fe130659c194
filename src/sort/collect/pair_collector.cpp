#include "sort/collect/pair_collector.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

// The arena is checked between batches, so it may pass its share by one.
constexpr std::size_t largest_batch = PairSink::batch_size * (PairSink::staging_size + 8);
// A key or value may be a whole record and a little more, such as its file's name.
constexpr std::size_t record_extra = 8 * KiB;

}  // namespace

PairCollector::PairCollector(const Budget& budget)
    : budget_(budget),
      arena_(std::max(budget.sort(), 2 * (budget.record() + record_extra)) + largest_batch),
      sorter_(budget, arena_, budget.sort() / RunSorter::bytes_per_pair + batch_size) {}

void PairCollector::open(RunTarget target, SpillFile& file) {
  target_ = std::move(target);
  if (target_.combiner != nullptr && target_.combiner->in_place() && !table_) {
    table_.emplace(budget_.sort() / 3);
  }
  sorter_.open(target_, file);
  arena_.clear();
  if (table_) table_->clear();
  input_ = {};
  count_ = staged_ = 0;
  taken_ = hashed_in_run_ = 0;
  distinct_ = hashing_ = table_.has_value();
  failure_ = nullptr;
}

template <class Work>
void PairCollector::guarded(Work work) {
  Probe& probe = *target_.probe;
  if (failure_) {
    count_ = staged_ = 0;
    std::rethrow_exception(failure_);
  }
  const Step caller = probe.stage.load(std::memory_order_relaxed);
  try {
    probe.enter(Step::engine);
    probe.beat();
    work();
    probe.enter(caller);
  } catch (...) {
    const Step stage = probe.stage;
    failure_ = stage == Step::engine
                   ? std::current_exception()
                   : std::make_exception_ptr(KeyFailure(stage, probe.subject.load()->key(),
                                                        current_exception_message()));
    probe.enter(caller);
    std::rethrow_exception(failure_);
  }
}

void PairCollector::drain() {
  guarded([&] {
    staged_ = 0;
    take({batch_.data(), std::exchange(count_, 0)});
    make_room(0);
  });
}

void PairCollector::take(std::span<const Pair> batch) {
  taken_ += batch.size();
  if (!hashing_) {
    for (const Pair& pair : batch) arena_.add(pair);
    return;
  }
  const auto updates = table_->insert(batch, arena_);
  target_.probe->look_at(batch.data());
  target_.probe->enter(Step::combine);
  const std::size_t made = target_.combiner->update(updates, *target_.probe);
  target_.probe->enter(Step::engine);
  // These come after their totals, and so must all later values of this run.
  for (const Combiner::Update& left : updates.subspan(made)) arena_.add(*left.pair);
  if (made < updates.size()) distinct_ = hashing_ = false;

  // Where keys do not repeat the table only costs. The sort still combines what it missed.
  hashed_in_run_ += batch.size();
  if (hashed_in_run_ >= 200'000 && arena_.count() > hashed_in_run_ / 100 * 95) {
    distinct_ = hashing_ = false;
  }
}

void PairCollector::add_large(std::string_view key, std::string_view value) {
  guarded([&] {
    const std::size_t larger = std::max(key.size(), value.size());
    if (larger > budget_.record() + record_extra) {
      throw PairTooLarge(fmt::format(
          "a {} of {} is past the limit of {} (an eighth of --memory, and 512 MiB at most); "
          "raise --memory",
          key.size() == larger ? "key" : "value", format_bytes(larger),
          format_bytes(budget_.record())));
    }
    make_room(key.size() + value.size());
    arena_.add(key, value);
    distinct_ = false;
    ++taken_;
    make_room(0);
  });
}

void PairCollector::make_room(std::size_t bytes) {
  const auto fits = [&](std::size_t arena_bytes, std::size_t pairs) {
    return arena_bytes + pairs * RunSorter::bytes_per_pair + sorter_.index_bytes() +
               (table_ ? table_->max_bytes() : 0) <=
           budget_.sort();
  };
  if (!fits(arena_.size() + bytes, arena_.count()) || (hashing_ && table_->full())) spill();

  // A run of many small pairs and a run of few large ones must not both stay resident.
  arena_peak_ = std::max(arena_peak_, arena_.size() + bytes);
  pairs_peak_ = std::max(pairs_peak_, arena_.count());
  if (!fits(arena_peak_ / 8 * 7, pairs_peak_ / 8 * 7)) {
    arena_.release_from(arena_.size());
    sorter_.shrink_to(0);
    arena_peak_ = arena_.size() + bytes;
    pairs_peak_ = arena_.count();
  }
}

void PairCollector::spill() {
  sorter_.write_run(distinct_);
  arena_.clear();
  if (table_) table_->clear();
  hashed_in_run_ = 0;
  distinct_ = hashing_ = table_.has_value();
}

Location PairCollector::seal() {
  drain();
  guarded([&] { spill(); });
  return sorter_.seal();
}

}  // namespace mr::detail
