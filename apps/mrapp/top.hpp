// --top N: each reducer keeps its N largest in a heap, and a second stage merges those.
#pragma once

#include <algorithm>
#include <mr/mapreduce.hpp>

namespace mrapp {

// Each record is a key that sorts the largest first, and a line of the output.
using TopFile = mr::RecordFile<std::string, std::string>;

class Largest {
 public:
  // Throws std::invalid_argument if they are too many.
  explicit Largest(std::uint64_t wanted);

  // The least `order` is the best. make_line() is called only if it is kept.
  void offer(std::string_view order, const auto& make_line) {
    if (kept_.size() == wanted_) {
      if (order >= kept_.front().first) return;
      std::ranges::pop_heap(kept_);
      kept_.pop_back();
    }
    kept_.emplace_back(order, make_line());
    std::ranges::push_heap(kept_);
  }
  // For the line key<TAB>count. Of equal counts the least key comes first.
  void offer_count(std::string_view key, std::uint64_t count);

  void teardown(auto& out) const {
    for (const auto& [order, line] : kept_) out.emit(order, line);
  }

 private:
  std::uint64_t wanted_;
  std::vector<std::pair<std::string, std::string>> kept_;
  std::string order_;
};

inline constexpr const char* top_help = "Only the N largest, in order";

// The reducers of `first` write a TopFile. `suffix` is a literal.
mr::AnyJob merge_largest(const mr::AnyJob& first, std::uint64_t wanted,
                         const std::string& first_line = {}, std::string_view suffix = {});

}  // namespace mrapp
