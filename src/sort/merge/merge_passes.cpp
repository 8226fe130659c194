#include "sort/merge/merge_passes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sort/run_writer.hpp"

namespace mr::detail {
namespace {

Segment merge_into(SpillFile& file, std::span<const Segment> group, const Budget& budget,
                   MergeBuffers& buffers, Probe& probe) {
  Merger merger(group, budget, buffers, probe);
  RunWriter writer(budget);
  writer.open(file);
  const Pair& pair = merger.current();
  while (merger.next_key()) {
    writer.add(merger.shared_columns(), pair.key(), pair.value());
    while (merger.next_value()) writer.add(same_key, pair.key(), pair.value());
  }
  const SegmentRange range = writer.end_segment();
  writer.flush();
  file.close();
  // No map attempt has the number 0, so damage here does not rerun one.
  return {{group[0].origin.task, 0},
          0,
          range.size,
          range.largest_block,
          {{nullptr, &file.path(), 0, range.size}}};
}

}  // namespace

MergeInput::MergeInput(std::vector<Segment> segments, const Budget& budget, MergeBuffers& buffers,
                       const SpillSpace& space, const std::string& name, Probe& probe)
    : segments_(std::move(segments)) {
  std::sort(segments_.begin(), segments_.end(), [](const Segment& left, const Segment& right) {
    return std::tie(left.origin.task, left.offset) < std::tie(right.origin.task, right.offset);
  });
  std::size_t cost = 0;
  for (const Segment& segment : segments_) cost += merge_cost(segment);

  // Any two segments can be merged, even if their records are as large as can be.
  for (std::size_t made = 0; cost > budget.merge() && segments_.size() > 2;) {
    std::vector<Segment> next_pass;
    for (std::size_t first = 0; first < segments_.size();) {
      const std::size_t left = segments_.size() - first;
      if (cost <= budget.merge() || left == 1 || next_pass.size() + left == 2) {
        next_pass.push_back(std::move(segments_[first++]));
        continue;
      }
      // As many as fit, but no more than it takes to make the rest fit.
      std::size_t count = 0;
      std::size_t group_cost = 0;
      std::size_t largest = 0;
      for (; count < left; ++count) {
        const std::size_t each = merge_cost(segments_[first + count]);
        const bool enough = cost - group_cost + largest + 2 * budget.block() <= budget.merge();
        if (count >= 2 && (enough || group_cost + each > budget.merge())) break;
        group_cost += each;
        largest = std::max(largest, each);
      }
      const std::span<const Segment> group(&segments_[first], count);
      auto file = std::make_unique<SpillFile>(space, fmt::format("{}-{}", name, made++));
      next_pass.push_back(merge_into(*file, group, budget, buffers, probe));
      files_[next_pass.back().extents[0].path] = std::move(file);
      for (const Segment& merged : group) files_.erase(merged.extents[0].path);
      cost = cost - group_cost + merge_cost(next_pass.back());
      first += count;
    }
    segments_ = std::move(next_pass);
  }
}

}  // namespace mr::detail
