#include "schedule/shuffle_plan.hpp"

#include <algorithm>

#include "base/buffer.hpp"

namespace mr::detail {

ShufflePlan::ShufflePlan(Topology topology, bool collective) : topology_(std::move(topology)) {
  for (const auto& members : topology_.columns) columns_.push_back({0, collective, members});
}

bool ShufflePlan::is_collective() const {
  return std::ranges::all_of(columns_, &ColumnPlan::collective);
}

void ShufflePlan::break_all_columns() {
  for (ColumnPlan& column : columns_) column.collective = false;
}

void ShufflePlan::begin_epoch(const std::vector<bool>& site_has_outputs, const Usable& usable) {
  for (ColumnPlan& column : columns_) {
    ++column.epoch;
    column.sources.assign(topology_.sites.size(), none);
  }
  for (std::size_t site = 0; site < topology_.sites.size(); ++site) {
    if (!site_has_outputs[site]) continue;
    std::vector<WorkerId> able;
    std::ranges::copy_if(topology_.sites[site], std::back_inserter(able), usable);
    for (const WorkerId worker : able) {
      WorkerId& source = columns_[topology_.column_of[worker]].sources[site];
      if (source == none) source = worker;
    }
    // A column that has nobody left there borrows a worker of another. A worker speaks through
    // one transport, so both columns go point to point.
    for (ColumnPlan& column : columns_) {
      if (column.sources[site] != none) continue;
      const auto spare = std::ranges::find_if(
          able, [&](WorkerId worker) { return !columns_[topology_.column_of[worker]].collective; });
      column.sources[site] = spare != able.end() ? *spare : able.at(0);
      column.collective = false;
      break_column_of(column.sources[site]);
      std::rotate(able.begin(), (spare != able.end() ? spare : able.begin()) + 1, able.end());
    }
  }
}

// Small fetches balance the workers best. Larger ones make fewer and larger reads and messages.
std::uint32_t partitions_in_a_fetch(const ShuffleLoad& load) {
  constexpr std::uint64_t most = 64;
  constexpr std::uint64_t good_read = 64 * KiB;
  constexpr std::uint64_t good_message = 512 * KiB;
  // A source reads for this many fetches at once.
  const std::uint64_t neighbours = std::clamp<std::uint64_t>(load.sites / 2, 1, 32);
  const std::uint64_t bytes = load.partition_bytes;
  return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
      std::max({std::min(load.memory / bytes, load.share / 4),
                std::min(good_read * load.maps / neighbours / bytes, load.share / 2),
                bytes < MiB ? 0 : std::min(good_message * load.sites / bytes, load.share)}),
      1, most));
}

}  // namespace mr::detail
