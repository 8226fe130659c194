// The master's part of the shuffle: from whom each worker fetches map output, and how much at once.
#pragma once

#include <functional>
#include <vector>

#include "base/host/topology.hpp"
#include "schedule/commands.hpp"

namespace mr::detail {

// It holds for one epoch, which lasts until a worker or a map output is lost.
struct ColumnPlan {
  std::uint32_t epoch = 0;
  bool collective = true;         // otherwise its messages go point to point
  std::vector<WorkerId> members;  // alive or not
  std::vector<WorkerId> sources;  // for each site, who serves its outputs; `none` if it has none
  MR_FIELDS(epoch, collective, members, sources)
};

class ShufflePlan {
 public:
  using Usable = std::function<bool(WorkerId)>;

  ShufflePlan(Topology topology, bool collective);

  const Topology& topology() const { return topology_; }
  const std::vector<ColumnPlan>& columns() const { return columns_; }
  bool is_collective() const;

  // A column that has once given up its collective calls never takes them up again.
  void break_column_of(WorkerId worker) {
    columns_[topology_.column_of[worker]].collective = false;
  }
  void break_all_columns();
  // Every site that has outputs must have a usable worker.
  void begin_epoch(const std::vector<bool>& site_has_outputs, const Usable& usable);

 private:
  Topology topology_;
  std::vector<ColumnPlan> columns_;
};

struct ShuffleLoad {
  std::uint64_t maps = 1;
  std::uint64_t partition_bytes = 1;  // the mean
  std::uint64_t memory = 0;           // in which a fetch may arrive
  std::size_t sites = 1;
  std::size_t share = 0;  // of the waiting partitions, for each worker
};

// How many partitions a worker fetches at once.
std::uint32_t partitions_in_a_fetch(const ShuffleLoad& load);

}  // namespace mr::detail
