#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include "run_file.hpp"

namespace mrapp {

// Counts the k-mers of one part, and gives them in order.
//
// It sorts them in runs. A k-mer's copies are all in one bin and so mostly in one run, which then
// shrinks to its distinct k-mers. Runs that do not fit in an eighth of --memory wait on scratch.
template <class Kmer>
class KmerCounter {
 public:
  explicit KmerCounter(mr::Task& task)
      : task_(task),
        memory_(task.memory() / 8),
        capacity_(std::min<std::size_t>(memory_, 16 << 20) / sizeof(Kmer)),
        unsorted_(new Kmer[capacity_]) {}

  // For a few k-mers, which must be written before the next call.
  Kmer* room(std::size_t count) {
    if (size_ + count > capacity_) end_run();
    return &unsorted_[std::exchange(size_, size_ + count)];
  }

  // Calls visit(kmer, count).
  void finish(const auto& visit) {
    end_run();
    unsorted_.reset();
    // A tree of winners: each node has the lesser of its two children.
    const std::size_t leaves = runs_.size();
    std::vector<Head> tree(2 * leaves);
    for (std::size_t run = 0; run < leaves; ++run) tree[leaves + run] = {head_of(runs_[run]), run};
    for (std::size_t node = leaves - 1; node > 0; --node)
      tree[node] = lesser(tree[2 * node], tree[2 * node + 1]);
    for (Head winner = tree[1]; winner.kmer != no_kmer;) {
      const Kmer kmer = winner.kmer;
      std::uint64_t count = 0;
      do {
        Run& run = runs_[winner.run];
        count += run.ahead[run.next++].count;
        winner.kmer = head_of(run);
        for (std::size_t node = leaves + winner.run; node > 1; node /= 2) {
          tree[node] = winner;
          winner = lesser(winner, tree[node ^ 1U]);
        }
      } while (winner.kmer == kmer);
      visit(kmer, count);
    }
    // A damaged run may have seemed to end early.
    for (Run& run : runs_) {
      while (refill(run)) {
      }
    }
  }

 private:
  static constexpr Kmer no_kmer = ~Kmer{0};

  struct [[gnu::packed]] Counted {
    Kmer kmer;
    std::uint32_t count;
  };
  struct Run {
    std::vector<Counted> ahead;
    std::size_t next = 0;
    typename RunFile<Counted>::Run spilled;
  };
  struct Head {
    Kmer kmer;
    std::size_t run;
  };

  // By masks, since a CPU cannot predict which it is.
  static Head lesser(const Head& one, const Head& other) {
    const Kmer mask = -static_cast<Kmer>(other.kmer < one.kmer);
    return {one.kmer ^ ((one.kmer ^ other.kmer) & mask),
            one.run ^ ((one.run ^ other.run) & static_cast<std::size_t>(mask))};
  }

  void end_run() {
    using Sorted = std::conditional_t<sizeof(Kmer) == 8, std::uint64_t, hwy::uint128_t>;
    const std::span kmers(unsorted_.get(), std::exchange(size_, 0));
    hwy::Sorter()(reinterpret_cast<Sorted*>(kmers.data()), kmers.size(), hwy::SortAscending());
    Run& run = runs_.emplace_back();
    if (kmers.empty()) return;
    std::size_t distinct = 1;
    for (std::size_t at = 1; at < kmers.size(); ++at)
      distinct += kmers[at] != kmers[at - 1] ? 1 : 0;
    run.ahead.resize(distinct);
    Counted* last = run.ahead.data();
    std::uint32_t count = 0;
    for (Kmer before = kmers[0]; const Kmer kmer : kmers) {
      const std::uint32_t is_new = kmer != std::exchange(before, kmer) ? 1 : 0;
      count = (count & (is_new - 1)) + 1;
      *(last += is_new) = {kmer, count};
    }
    if (held_ + distinct > memory_ / sizeof(Counted)) return spill(run);
    held_ += distinct;
  }

  void spill(Run& run) {
    if (!file_) file_ = std::make_unique<RunFile<Counted>>(task_.work_directory() + "/kmers");
    file_->write(std::exchange(run.ahead, {}));
    run.spilled = file_->end_run();
  }

  Kmer head_of(Run& run) {
    if (run.next == run.ahead.size() && !refill(run)) [[unlikely]] {
      return no_kmer;
    }
    return run.ahead[run.next].kmer;
  }

  [[gnu::noinline]] bool refill(Run& run) {
    task_.keep_alive();
    const std::size_t share = std::min<std::size_t>(memory_ / runs_.size(), 64 << 10);
    if (!file_ || !file_->read(run.spilled, share, run.ahead)) return false;
    run.next = 0;
    return true;
  }

  mr::Task& task_;
  const std::size_t memory_;
  const std::size_t capacity_;
  std::unique_ptr<Kmer[]> unsorted_;  // NOLINT(modernize-avoid-c-arrays)
  std::size_t size_ = 0;
  std::vector<Run> runs_;
  std::size_t held_ = 0;
  std::unique_ptr<RunFile<Counted>> file_;
};

}  // namespace mrapp
