#include "sort/collect/range_partition.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "mr/detail/sinks.hpp"
#include "sort/run_format.hpp"

namespace mr::detail {

RangePartition::RangePartition(std::vector<Boundary> boundaries)
    : boundaries_(std::move(boundaries)) {
  if (!boundaries_.empty()) {
    const std::string& low = boundaries_.front().key;
    const std::string& high = boundaries_.back().key;
    common_.assign(low.begin(),
                   std::mismatch(low.begin(), low.end(), high.begin(), high.end()).first);
  }
  common_size_ = common_.size();
  common_.append(read_slack, '\0');
  for (const Boundary& boundary : boundaries_) {
    const std::string padded = boundary.key + std::string(read_slack, '\0');
    heads_.push_back(head_of({padded.data(), boundary.key.size()}));
    if (boundary.position != 0) cuts_.push_back(boundary.position);
  }
  divide_into_buckets();
  std::sort(cuts_.begin(), cuts_.end());
}

void RangePartition::divide_into_buckets() {
  if (!heads_.empty()) {
    lowest_ = top_of(heads_.front());
    const auto span = static_cast<unsigned>(std::bit_width(top_of(heads_.back()) - lowest_));
    shift_ = span - std::min(span, 12U);
    starts_.resize(((top_of(heads_.back()) - lowest_) >> shift_) + 1);
  }
  for (const Head head : heads_) ++starts_[bucket_of(head)];
  first_step_ = std::bit_ceil(*std::ranges::max_element(starts_) + std::size_t{1}) / 2;
  std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), 0U);
  heads_.resize(heads_.size() + 2 * first_step_ + 1, ~Head{0});
}

inline RangePartition::Head RangePartition::head_of(std::string_view key) const {
  static constexpr auto masks = [] {
    std::array<Head, sizeof(Head) + 1> all{};
    for (std::size_t size = 1; size < all.size(); ++size) all[size] = ~Head{0} << (128 - 8 * size);
    return all;
  }();
  return swap_bytes(load<Head>(key.data() + common_size_)) &
         masks[std::min(key.size() - common_size_, sizeof(Head))];
}

std::uint32_t RangePartition::find(std::string_view key, std::uint64_t position) const {
  if (common_size_ > 0 &&
      (key.size() < common_size_ ||
       common_prefix(key.data(), common_.data(), common_size_) < common_size_)) {
    return key < boundaries_.front().key ? 0 : static_cast<std::uint32_t>(boundaries_.size());
  }
  const Head head = head_of(key);
  std::size_t below = starts_[bucket_of(head)];
  for (std::size_t step = first_step_; step > 0; step /= 2) {
    below += step & -static_cast<std::size_t>(heads_[below + step - 1] < head);
  }
  if (heads_[below] != head) return static_cast<std::uint32_t>(below);

  const auto heads_end = heads_.begin() + std::ssize(boundaries_);
  const auto tied_end = std::upper_bound(heads_.begin() + below, heads_end, head) - heads_.begin();
  const auto after = std::partition_point(
      boundaries_.begin() + below, boundaries_.begin() + tied_end, [&](const Boundary& boundary) {
        const int order = key.compare(boundary.key);
        return order > 0 || (order == 0 && position >= boundary.position);
      });
  return static_cast<std::uint32_t>(after - boundaries_.begin());
}

std::uint64_t RangePartition::next_cut(std::uint64_t position) const {
  const auto next = std::upper_bound(cuts_.begin(), cuts_.end(), position);
  return next == cuts_.end() ? UINT64_MAX : *next;
}

std::vector<Boundary> choose_boundaries(std::vector<Boundary> sample, std::uint32_t partitions) {
  std::sort(sample.begin(), sample.end());
  std::vector<Boundary> boundaries;
  for (std::uint64_t partition = 1; partition < partitions && !sample.empty(); ++partition) {
    const std::size_t at = partition * sample.size() / partitions;
    boundaries.push_back(sample[at]);
    // A key is cut only where the sample has it on both sides.
    if (at == 0 || sample[at - 1].key != sample[at].key) boundaries.back().position = 0;
  }
  return boundaries;
}

}  // namespace mr::detail
