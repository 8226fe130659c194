#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace mr::detail {

// Finds a site whose disk the whole shuffle waits for, from what one worker of each site tells of
// its reads. A disk that is as slow to write needs no finding, since its node has run few maps.
class SlowDiskFinder {
 public:
  explicit SlowDiskFinder(double now = 0) : since_(now) {}

  // If that site is such a one, returns the bytes a second at which its worker reads.
  std::optional<double> note(std::uint32_t site, std::uint64_t bytes, double seconds, double now) {
    if (now - since_ > window_seconds) *this = SlowDiskFinder(now);
    Reads& own = of_site_[site];
    for (Reads* reads : {&own, &all_}) {
      reads->bytes += static_cast<double>(bytes);
      reads->seconds += seconds;
    }
    const Reads others{all_.bytes - own.bytes, all_.seconds - own.seconds};
    const bool is_busy = own.seconds >= least_seconds && own.seconds > 0.6 * (now - since_);
    const bool others_wait =
        own.seconds * static_cast<double>(of_site_.size() - 1) > 2 * others.seconds;
    // With sorted keys, a healthy site may for a while be the only busy one.
    const bool is_slow = own.seconds * others.bytes > 4 * others.seconds * own.bytes;
    if (!is_busy || !others_wait || !is_slow) return std::nullopt;
    return (own.bytes + 1) / own.seconds;
  }

 private:
  static constexpr double least_seconds = 1.5;
  static constexpr double window_seconds = 30;

  struct Reads {
    double bytes = 0;
    double seconds = 0;
  };

  double since_;
  std::map<std::uint32_t, Reads> of_site_;
  Reads all_;
};

}  // namespace mr::detail
