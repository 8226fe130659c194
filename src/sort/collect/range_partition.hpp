#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/boundary.hpp"

namespace mr::detail {

// Partitions that are ranges of keys, so that the parts joined are in order.
class RangePartition {
 public:
  // `boundaries` ascend.
  explicit RangePartition(std::vector<Boundary> boundaries);

  // The key has read_slack. `position` is where its record starts in the joined input.
  std::uint32_t find(std::string_view key, std::uint64_t position) const;

  // The first position after this one at which find() may change its answer for some key.
  std::uint64_t next_cut(std::uint64_t position) const;

 private:
  using Head = __uint128_t;  // the bytes of a key after the common prefix

  Head head_of(std::string_view key) const;
  static std::uint64_t top_of(Head head) { return static_cast<std::uint64_t>(head >> 64U); }
  std::size_t bucket_of(Head head) const {
    return std::min((std::max(top_of(head), lowest_) - lowest_) >> shift_, starts_.size() - 1);
  }
  void divide_into_buckets();

  std::vector<Boundary> boundaries_;
  std::string common_;  // the prefix that all their keys have, and read_slack
  std::size_t common_size_ = 0;
  std::vector<Head> heads_;  // padded, so that a search may pass the last
  // The top bits of a head choose a bucket, within which the search is short.
  std::vector<std::uint32_t> starts_{0};
  std::uint64_t lowest_ = 0;
  unsigned shift_ = 0;
  std::size_t first_step_ = 0;
  std::vector<std::uint64_t> cuts_;
};

// `partitions` - 1 boundaries that share out a sample evenly, or none if it is empty. A position
// of 0 in the sample keeps all pairs of that key together.
std::vector<Boundary> choose_boundaries(std::vector<Boundary> sample, std::uint32_t partitions);

}  // namespace mr::detail
