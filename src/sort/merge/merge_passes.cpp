#include "sort/merge/merge_passes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sort/run_writer.hpp"

namespace mr::detail {

Segment merge_into(SpillFile& file, std::span<const Segment> group, const Budget& budget,
                   MergeBuffers& buffers, Probe& probe) {
  Merger merger(group, budget, buffers, probe);
  RunWriter writer(budget);
  writer.open(file);
  const auto add = [&](std::uint32_t shared) {
    std::array<char, 10> tag{};
    const char* end =
        store_varint(store_varint(tag.data(), merger.order() >> 32U), merger.order() & UINT32_MAX);
    writer.add(shared, merger.current().key(), merger.current().value(), {tag.data(), end});
  };
  while (merger.next_key()) {
    add(merger.shared_columns());
    while (merger.next_value()) add(same_key);
  }
  const SegmentRange range = writer.end_segment();
  writer.flush();
  // No map attempt has the number 0, so damage here does not rerun one.
  return {.origin = {group[0].origin.task, 0},
          .largest_block = range.largest_block,
          .size = range.size,
          .extents = {{nullptr, &file.path(), range.offset, range.size}},
          .merged = true};
}

MergeInput::MergeInput(std::vector<Segment> segments, const Budget& budget, MergeBuffers& buffers,
                       const SpillSpace& space, const std::string& name, Probe& probe)
    : segments_(std::move(segments)) {
  // The smallest are merged first, and the largest perhaps only once.
  std::ranges::sort(segments_, {}, &Segment::size);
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
      file->close();
      files_[next_pass.back().extents[0].path] = std::move(file);
      for (const Segment& merged : group) files_.erase(merged.extents[0].path);
      cost = cost - group_cost + merge_cost(next_pass.back());
      first += count;
    }
    segments_ = std::move(next_pass);
  }
}

}  // namespace mr::detail
