#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "base/host/topology.hpp"
#include "schedule/commands.hpp"

namespace mr::detail {

// The reduces that wait for a worker. Each column has a range of them, so that what its workers
// fetch at one time lies side by side in the map outputs.
class PartitionQueue {
 public:
  struct Batch {
    TaskId first = 0;
    std::uint32_t count = 0;
  };

  PartitionQueue(TaskId first, std::uint32_t count, const Topology& topology)
      : waiting_(topology.columns.size()) {
    std::uint64_t workers = 0;
    for (const auto& column : topology.columns) {
      workers += column.size();
      ends_.push_back(first + static_cast<TaskId>(count * workers / topology.column_of.size()));
    }
  }

  // Not for `avoid`, while there is another worker.
  void push(TaskId task, WorkerId avoid = none) {
    ++size_;
    if (avoid != none) {
      retries_.emplace_front(task, avoid);
    } else {
      waiting_[std::ranges::upper_bound(ends_, task) - ends_.begin()].insert(task);
    }
  }

  // Up to `most` consecutive tasks: the column's first, or else the last of the fullest column.
  std::optional<Batch> take(WorkerId worker, std::uint32_t column, std::uint32_t most,
                            bool only_worker) {
    const auto retry = std::ranges::find_if(
        retries_, [&](auto& each) { return each.second != worker || only_worker; });
    Batch batch;
    if (retry != retries_.end()) {
      batch = {retry->first, 1};
      retries_.erase(retry);
    } else if (auto& own = waiting_[column]; !own.empty()) {
      for (batch.first = *own.begin();
           batch.count < most && own.erase(batch.first + batch.count) != 0;)
        ++batch.count;
    } else {
      auto& other =
          *std::ranges::max_element(waiting_, {}, [](auto& tasks) { return tasks.size(); });
      if (other.empty()) return std::nullopt;
      for (batch.first = *other.rbegin() + 1;
           batch.count < most && other.erase(batch.first - 1) != 0; --batch.first)
        ++batch.count;
    }
    size_ -= batch.count;
    return batch;
  }

  std::size_t size() const { return size_; }

 private:
  std::vector<TaskId> ends_;  // of the columns' ranges
  std::vector<std::set<TaskId>> waiting_;
  std::deque<std::pair<TaskId, WorkerId>> retries_;
  std::size_t size_ = 0;
};

}  // namespace mr::detail
