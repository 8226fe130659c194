#pragma once

#include <mutex>
#include <vector>

#include "base/buffer.hpp"
#include "mr/detail/sinks.hpp"

namespace mr::detail {

// A worker's memory for partitions that have arrived, in equal pages. Any thread may call.
class PagePool {
 public:
  PagePool(std::size_t bytes, std::size_t least_page)
      : stride_(std::max(least_page, std::min(bytes / 1024, MiB))), memory_(bytes) {}

  // Each page has read_slack beyond this.
  std::size_t page_size() const { return stride_ - read_slack; }
  std::size_t pages() const { return memory_.size() / stride_; }

  // Null when all are taken.
  char* take() {
    const std::lock_guard lock(mutex_);
    if (free_.empty())
      return untouched_ < pages() ? memory_.data() + untouched_++ * stride_ : nullptr;
    char* page = free_.back();
    free_.pop_back();
    return page;
  }
  void give_back(const std::vector<char*>& pages) {
    const std::lock_guard lock(mutex_);
    free_.insert(free_.end(), pages.rbegin(), pages.rend());
  }

 private:
  const std::size_t stride_;
  Buffer memory_;
  std::mutex mutex_;
  std::size_t untouched_ = 0;
  std::vector<char*> free_;
};

}  // namespace mr::detail
