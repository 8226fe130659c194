// Where a partition waits between the exchange and its reduce.
#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/budget.hpp"
#include "sort/map_output.hpp"

namespace mr::detail {

using HeldOutputs = std::vector<std::shared_ptr<const StoredOutput>>;

// A worker's memory for arrived partitions, in equal pages. Any thread may call.
class PagePool {
 public:
  explicit PagePool(const Budget& budget);
  std::size_t page_size() const { return page_size_; }
  // Null when all are taken.
  char* take();
  void give_back(const std::vector<char*>& pages);

 private:
  const std::size_t page_size_;
  Buffer memory_;
  std::mutex mutex_;
  std::size_t untouched_ = 0;
  std::vector<char*> free_;
};

// The input of one reduce attempt. The exchange's thread fills it; then the task's thread reads
// it. What does not fit in memory goes to a file, so a receiver never holds up a wave.
class PartitionBuffer {
 public:
  PartitionBuffer(std::shared_ptr<PagePool> pool, const SpillSpace& space, std::string name);
  PartitionBuffer(const PartitionBuffer&) = delete;
  PartitionBuffer& operator=(const PartitionBuffer&) = delete;
  ~PartitionBuffer() { pool_->give_back(pages_); }

  // More of the segment that `head` describes, from one sender. This does not throw.
  void add(std::size_t sender, const Segment& head, std::string_view bytes);
  // Segments that this worker holds itself, and which so need no copy.
  void add_local(std::shared_ptr<const HeldOutputs> owners, std::vector<Segment> segments);
  void close();
  void mark_incomplete();

  std::uint64_t bytes() const { return bytes_; }
  // Throws whatever went wrong while it was filled.
  std::vector<Segment> take_segments();

 private:
  void store(Segment& segment, std::string_view bytes);

  std::shared_ptr<PagePool> pool_;
  const SpillSpace& space_;
  std::string name_;
  std::vector<char*> pages_;
  std::size_t page_room_ = 0;
  std::optional<SpillFile> file_;
  std::shared_ptr<const HeldOutputs> owners_;
  std::vector<Segment> segments_;
  std::vector<std::size_t> open_segment_;  // for each sender, one more than an index; or 0
  std::uint64_t bytes_ = 0;
  std::exception_ptr failure_;
};

}  // namespace mr::detail
