#pragma once

#include <algorithm>
#include <vector>

#include "table/tablet/keys.hpp"

namespace mr::detail::tables {

// Several sources as one. Of entries with one key it shows only the latest.
class MergedSources {
 public:
  void clear() {
    top_ = nullptr;
    heap_.clear();
  }
  // It must have been put in its place.
  void add(Source& source) {
    if (source.done()) return;
    if (top_ == nullptr) return void(top_ = &source);
    heap_.push_back(is_later(&source, top_) ? &source : std::exchange(top_, &source));
    std::ranges::push_heap(heap_, is_later);
  }

  // Null at the end.
  const Source* top() const { return top_; }

  void next() {
    while (!heap_.empty() && heap_.front()->key == top_->key) {
      Source& hidden = pop();
      hidden.next();
      add(hidden);
    }
    top_->next();
    settle();
  }

  // Forward only. The place is usually near, and a few steps cost less than a search.
  void skip_to(std::string_view key) {
    while (top_ != nullptr && top_->key < key) {
      for (int steps = 0; !top_->done() && top_->key < key; ++steps)
        steps < 4 ? top_->next() : top_->seek(key);
      settle();
    }
  }

 private:
  static constexpr auto is_later = [](const Source* one, const Source* other) {
    const int order = one->key.compare(other->key);
    return order != 0 ? order > 0 : one->sequence < other->sequence;
  };

  Source& pop() {
    std::ranges::pop_heap(heap_, is_later);
    Source& first = *heap_.back();
    heap_.pop_back();
    return first;
  }

  void settle() {
    if (!top_->done() && (heap_.empty() || !is_later(top_, heap_.front()))) return;
    add(*std::exchange(top_, heap_.empty() ? nullptr : &pop()));
  }

  Source* top_ = nullptr;
  std::vector<Source*> heap_;
};

}  // namespace mr::detail::tables
