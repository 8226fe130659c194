#pragma once

#include <algorithm>
#include <cstdint>

namespace mr::detail {

// How long the tasks of one phase take, from those that have finished.
class TaskDurations {
 public:
  void record(double seconds, std::uint64_t bytes) {
    ++count_;
    seconds_ += seconds;
    bytes_ += static_cast<double>(bytes);
  }
  bool known() const { return count_ > 0; }

  // A large task is given longer, so that size alone does not make a straggler.
  double expected(std::uint64_t bytes) const {
    if (!known()) return 0;
    const double scale = static_cast<double>(bytes) * count_ / std::max(bytes_, 1.0);
    return seconds_ / count_ * std::max(scale, 1.0);
  }

 private:
  double count_ = 0;
  double seconds_ = 0;
  double bytes_ = 0;
};

}  // namespace mr::detail
