// k-mers cross the shuffle in sorted blocks, so the engine handles one pair for hundreds of them.
//
// A pair's key is a k-mer. Its value is either its count, in 8 bytes, or a block: the k-mers that
// follow it, and one spare byte. The blocks of different runs overlap, but a reducer meets them in
// the order of their keys, so all that it holds below the current key is complete.
#pragma once

#include <endian.h>
#include <hwy/contrib/sort/vqsort.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <memory>
#include <mr/task.hpp>
#include <vector>

namespace mrapp {

// A k-mer is a std::uint64_t or a __uint128_t, with two bits for each base from the top. So numbers
// are in the order of the text.
inline std::uint64_t key_of_kmer(std::uint64_t kmer) { return kmer; }
inline std::uint64_t kmer_in_key(std::uint64_t key) { return key; }
inline std::array<std::uint64_t, 2> key_of_kmer(__uint128_t kmer) {
  return {static_cast<std::uint64_t>(kmer >> 64U), static_cast<std::uint64_t>(kmer)};
}
inline __uint128_t kmer_in_key(const std::array<std::uint64_t, 2>& key) {
  return __uint128_t{key[0]} << 64U | key[1];
}

// For a short k-mer it is the engine's own partition.
template <class Kmer>
std::size_t part_of_kmer(Kmer kmer, std::size_t parts) {
  if (parts == 1) return 0;
  auto words = std::bit_cast<std::array<std::uint64_t, sizeof kmer / 8>>(kmer);
  for (std::uint64_t& word : words) word = htobe64(word);
  return (XXH3_64bits(words.data(), sizeof kmer) >> 32U) * parts >> 32U;
}

template <class Kmer>
void sort_kmers(std::span<Kmer> kmers) {
  using Sorted = std::conditional_t<sizeof(Kmer) == 8, std::uint64_t, hwy::uint128_t>;
  hwy::Sorter()(reinterpret_cast<Sorted*>(kmers.data()), kmers.size(), hwy::SortAscending());
}

// For a map.
template <class Kmer>
class KmerRuns {
 public:
  // No more k-mers than `input_size` are expected in the whole job.
  explicit KmerRuns(std::uint64_t input_size) : input_size_(input_size) {}

  void setup(const mr::Task& task) {
    capacity_ = std::min<std::size_t>(task.memory() / 16, 32 << 20) / sizeof(Kmer);
    run_ = std::shared_ptr<Kmer[]>(new Kmer[capacity_]);  // NOLINT(modernize-avoid-c-arrays)
  }
  void add(Kmer kmer, auto& out) {
    run_[size_] = kmer;
    if (++size_ == capacity_) emit_run(out);
  }

  void emit_run(auto& out) {
    const std::span run(run_.get(), std::exchange(size_, 0));
    sort_kmers(run);
    // A reducer holds up to one block of each run, which then add up to a quarter of a run.
    const std::size_t parts = out.partitions();
    const std::size_t block_size = std::clamp<std::size_t>(
        std::min(capacity_ / 4 * run.size() / (input_size_ + 1), capacity_ / 4 / parts), 1, 512);
    std::vector<Kmer> blocks(parts * block_size + 1);
    std::vector<std::size_t> sizes(parts);
    const auto emit_block = [&](std::size_t part) {
      const Kmer* const block = &blocks[part * block_size];
      out.emit(key_of_kmer(*block),
               bytes_at(block + 1, (std::exchange(sizes[part], 0) - 1) * sizeof(Kmer) + 1));
    };
    for (std::size_t at = 0; at < run.size();) {
      const Kmer kmer = run[at];
      if (at + common <= run.size() && run[at + common - 1] == kmer) {
        std::uint64_t count = 0;
        for (; at < run.size() && run[at] == kmer; ++at) ++count;
        out.emit(key_of_kmer(kmer), bytes_at(&count, sizeof count));
        continue;
      }
      const std::size_t part = part_of_kmer(run[at++], parts);
      blocks[part * block_size + sizes[part]] = kmer;
      if (++sizes[part] == block_size) emit_block(part);
    }
    for (std::size_t part = 0; part < parts; ++part) {
      if (sizes[part] > 0) emit_block(part);
    }
  }

 private:
  static constexpr std::size_t common = 12;  // from this count on, a pair costs less

  static std::string_view bytes_at(const void* start, std::size_t size) {
    return {static_cast<const char*>(start), size};
  }

  std::uint64_t input_size_;
  std::size_t capacity_ = 0;
  std::size_t size_ = 0;
  std::shared_ptr<Kmer[]> run_;  // NOLINT(modernize-avoid-c-arrays)
};

// For a reduce. It calls visit(kmer, count) for each, in order.
template <class Kmer>
class KmerCounts {
 public:
  void add(Kmer first, auto& values, const auto& visit) {
    if (held_.size() + counted_.size() > most_held_) {
      visit_up_to(first - 1, visit);
      most_held_ = 4 * held_.size() + least_held;
    }
    for (const std::string_view value : values) {
      if (std::uint64_t count = 0; value.size() == sizeof count) {
        std::memcpy(&count, value.data(), sizeof count);
        if (counted_.empty() || counted_.back().first != first) counted_.emplace_back(first, 0);
        counted_.back().second += count;
      } else {
        const std::size_t size = held_.size();
        held_.resize(size + 1 + value.size() / sizeof(Kmer), first);
        std::memcpy(&held_[size] + 1, value.data(), value.size() - 1);
      }
    }
  }
  void finish(const auto& visit) { visit_up_to(~Kmer{0}, visit); }

 private:
  static constexpr std::size_t least_held = 16384;

  void visit_up_to(Kmer last, const auto& visit) {
    sort_kmers(std::span(held_));
    const auto end = std::ranges::upper_bound(held_, last);
    for (auto next = held_.begin(); next != end || !counted_.empty();) {
      const bool is_counted = !counted_.empty() && (next == end || counted_.front().first <= *next);
      auto [kmer, count] = is_counted ? counted_.front() : std::pair{*next, std::uint64_t{0}};
      if (is_counted) counted_.pop_front();
      for (; next != end && *next == kmer; ++next) ++count;
      visit(kmer, count);
    }
    held_.erase(held_.begin(), end);
  }

  std::vector<Kmer> held_;
  std::deque<std::pair<Kmer, std::uint64_t>> counted_;  // all are below the current key
  std::size_t most_held_ = least_held;
};

}  // namespace mrapp
