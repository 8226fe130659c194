#pragma once

#include <cstdint>
#include <utility>

namespace mr::detail {

// Tells for how long a busy thread has stood still, from a count that it raises. Call it often.
class StallWatch {
 public:
  double still_for(std::uint64_t count, bool idle, double now) {
    if (std::exchange(last_count_, count) != count || idle) since_ = now;
    return now - since_;
  }

 private:
  std::uint64_t last_count_ = 0;
  double since_ = 0;
};

}  // namespace mr::detail
