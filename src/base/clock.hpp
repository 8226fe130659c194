#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace mr::detail {

inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Unlike the above it counts on while the machine is suspended, so a lease never lasts too long.
inline double boot_seconds() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// Since 1970.
inline std::int64_t wall_microseconds() {
  using namespace std::chrono;
  return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

// Seconds for which this process was running. Timeouts use it, so that a rank that was suspended
// does not wake to find everyone else overdue. Call now() several times a second.
class AwakeClock {
 public:
  double now() {
    constexpr double longest_step = 0.25;
    const double wall = steady_seconds();
    awake_ += std::min(wall - last_, longest_step);
    last_ = wall;
    return awake_;
  }

 private:
  double last_ = steady_seconds();
  double awake_ = 0;
};

}  // namespace mr::detail
