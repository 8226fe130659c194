#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>

#include "schedule/nearby_tasks.hpp"

namespace mr::detail {

// The maps that wait for a worker.
class TaskQueue {
 public:
  void set_locality(Locality locality) { nearby_ = NearbyTasks(std::move(locality)); }
  const Locality& locality() const { return nearby_.locality(); }

  void push(TaskId task) {
    if (locality().has_home(task)) return nearby_.push(task);
    push_anywhere(task);
  }
  void push_anywhere(TaskId task) {
    anywhere_.push_back({task, none});
    ++size_;
  }
  // Ahead of the rest, and not for `avoid` while there is another worker.
  void push_retry(TaskId task, WorkerId avoid) {
    if (avoid == none && locality().has_home(task)) return nearby_.push(task);
    anywhere_.push_front({task, avoid});
    ++size_;
  }
  void push_for_node(TaskId task, NodeId node) {
    by_node_[node].push_back(task);
    ++size_;
  }

  bool has_tasks_for_nodes() const { return !by_node_.empty(); }
  // Lets any worker take the tasks of the nodes that have none.
  template <class HasWorkers>
  void release_nodes(HasWorkers has_workers) {
    std::erase_if(by_node_, [&](const auto& entry) {
      if (has_workers(entry.first)) return false;
      for (const TaskId task : entry.second) anywhere_.push_back({task, none});
      return true;
    });
  }

  std::optional<TaskId> take(WorkerId worker, NodeId node, bool only_worker,
                             bool from_afar = true) {
    if (const auto local = by_node_.find(node); local != by_node_.end()) {
      const TaskId task = local->second.front();
      local->second.pop_front();
      if (local->second.empty()) by_node_.erase(local);
      --size_;
      return task;
    }
    const auto found = std::find_if(anywhere_.begin(), anywhere_.end(), [&](const Entry& entry) {
      return entry.avoid != worker || only_worker;
    });
    if (found == anywhere_.end() || found->avoid == none) {
      if (const auto local = nearby_.take_local(node)) return local;
    }
    if (found == anywhere_.end()) return from_afar ? nearby_.take_nearest(node) : std::nullopt;
    const TaskId task = found->task;
    anywhere_.erase(found);
    --size_;
    return task;
  }

  std::size_t size() const { return size_ + nearby_.size(); }

 private:
  struct Entry {
    TaskId task;
    WorkerId avoid;
  };

  std::deque<Entry> anywhere_;
  std::map<NodeId, std::deque<TaskId>> by_node_;
  std::size_t size_ = 0;  // of those two
  NearbyTasks nearby_;
};

}  // namespace mr::detail
