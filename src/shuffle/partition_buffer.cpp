#include "shuffle/partition_buffer.hpp"

#include <algorithm>

namespace mr::detail {
namespace {

void extend(std::vector<Extent>& extents, const Extent& next) {
  if (!extents.empty()) {
    Extent& last = extents.back();
    const bool adjacent = next.memory != nullptr
                              ? last.memory != nullptr && last.memory + last.size == next.memory
                              : last.path == next.path && last.offset + last.size == next.offset;
    if (adjacent) {
      last.size += next.size;
      return;
    }
  }
  extents.push_back(next);
}

}  // namespace

PagePool::PagePool(const Budget& budget)
    : page_size_(
          std::max<std::size_t>(2 * budget.block(), std::min(budget.partitions() / 1024, MiB))),
      memory_(budget.partitions()) {}

char* PagePool::take() {
  const std::lock_guard lock(mutex_);
  if (!free_.empty()) {
    char* page = free_.back();
    free_.pop_back();
    return page;
  }
  if (untouched_ + page_size_ > memory_.size()) return nullptr;
  return memory_.data() + std::exchange(untouched_, untouched_ + page_size_);
}

void PagePool::give_back(const std::vector<char*>& pages) {
  const std::lock_guard lock(mutex_);
  free_.insert(free_.end(), pages.rbegin(), pages.rend());
}

PartitionBuffer::PartitionBuffer(std::shared_ptr<PagePool> pool, const SpillSpace& space,
                                 std::string name)
    : pool_(std::move(pool)), space_(space), name_(std::move(name)) {}

void PartitionBuffer::add(std::size_t sender, const Segment& head, std::string_view bytes) {
  bytes_ += bytes.size();
  if (failure_) return;
  try {
    if (sender >= open_segment_.size()) open_segment_.resize(sender + 1);
    std::size_t& open = open_segment_[sender];
    if (open == 0 || segments_[open - 1].origin.task != head.origin.task ||
        segments_[open - 1].offset != head.offset) {
      segments_.push_back(head);
      open = segments_.size();
    }
    store(segments_[open - 1], bytes);
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void PartitionBuffer::store(Segment& segment, std::string_view bytes) {
  segment.size += bytes.size();
  while (!bytes.empty()) {
    if (page_room_ == 0) {
      char* page = pool_->take();
      if (page == nullptr) break;
      pages_.push_back(page);
      page_room_ = pool_->page_size();
    }
    char* to = pages_.back() + pool_->page_size() - page_room_;
    const std::size_t size = bytes.copy(to, page_room_);
    extend(segment.extents, {to, nullptr, 0, size});
    page_room_ -= size;
    bytes.remove_prefix(size);
  }
  if (bytes.empty()) return;
  if (!file_) file_.emplace(space_, name_);
  extend(segment.extents, {nullptr, &file_->path(), file_->size(), bytes.size()});
  file_->write(bytes);
}

void PartitionBuffer::add_local(std::shared_ptr<const HeldOutputs> owners,
                                std::vector<Segment> segments) {
  owners_ = std::move(owners);
  for (Segment& segment : segments) {
    bytes_ += segment.size;
    segments_.push_back(std::move(segment));
  }
}

void PartitionBuffer::close() {
  try {
    if (file_) file_->close();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void PartitionBuffer::mark_incomplete() {
  failure_ = std::make_exception_ptr(LostData({}, "some map output did not arrive"));
}

std::vector<Segment> PartitionBuffer::take_segments() {
  if (failure_) std::rethrow_exception(failure_);
  return std::move(segments_);
}

}  // namespace mr::detail
