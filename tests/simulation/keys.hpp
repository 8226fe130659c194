#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

namespace mr::test {

enum class Keys {
  random,  // every map has some of every partition
  sorted,  // a partition comes from a few neighbouring maps
  skewed,  // a fifth of the records have one key, which a sort cuts by their place in the input
};

// Where the bytes of each partition come from. As after sampling, their sizes differ by a tenth.
class KeyDistribution {
 public:
  KeyDistribution(Keys keys, std::uint32_t maps, std::uint32_t reduces, double bytes,
                  std::mt19937_64& random)
      : maps_(maps),
        placed_(keys == Keys::sorted   ? reduces
                : keys == Keys::skewed ? reduces / 5
                                       : 0),
        starts_(reduces + 1) {
    std::gamma_distribution<double> size(100);
    for (std::uint32_t partition = 0; partition < reduces; ++partition)
      starts_[partition + 1] = starts_[partition] + size(random);
    for (double& start : starts_) start *= bytes / std::max(starts_.back(), 1.0);
  }

  void place_maps(std::vector<std::uint32_t> site_of_map, std::size_t sites) {
    site_of_map_ = std::move(site_of_map);
    maps_at_.assign(sites, 0);
    for (const std::uint32_t site : site_of_map_) ++maps_at_[site];
  }

  double size_of(std::uint32_t partition) const {
    return starts_[partition + 1] - starts_[partition];
  }
  std::uint32_t maps_at(std::uint32_t site) const { return maps_at_[site]; }
  std::uint64_t segments_of_a_map(double runs) const {
    return static_cast<std::uint64_t>(runs) * (starts_.size() - placed_);
  }
  bool is_everywhere(std::uint32_t partition) const { return partition >= placed_; }

  double bytes_at(std::uint32_t site, std::uint32_t partition) const {
    if (is_everywhere(partition)) return size_of(partition) * maps_at_[site] / maps_;
    const double of_a_map = starts_[placed_] / maps_;
    const double begin = starts_[partition] / of_a_map;
    const double end = std::min<double>(starts_[partition + 1] / of_a_map, maps_);
    double bytes = 0;
    for (auto map = static_cast<std::uint32_t>(begin); map < end; ++map) {
      if (site_of_map_[map] == site)
        bytes += of_a_map * (std::min(end, map + 1.0) - std::max<double>(begin, map));
    }
    return bytes;
  }

 private:
  std::uint32_t maps_;
  std::uint32_t placed_;  // the first partitions, which each come from one stretch of the input
  std::vector<double> starts_;
  std::vector<std::uint32_t> site_of_map_;
  std::vector<std::uint32_t> maps_at_;
};

}  // namespace mr::test
