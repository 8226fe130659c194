#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sort/merge/merger.hpp"
#include "sort/spill_file.hpp"

namespace mr::detail {

// Appends the merge of some segments to a file. Any may be merged, since each pair keeps its place
// in the order of equal keys.
Segment merge_into(SpillFile& file, std::span<const Segment> group, const Budget& budget,
                   MergeBuffers& buffers, Probe& probe);

// The segments of a partition, few enough for one merge. When they are too many, some are merged
// into files first.
class MergeInput {
 public:
  MergeInput(std::vector<Segment> segments, const Budget& budget, MergeBuffers& buffers,
             const SpillSpace& space, const std::string& name, Probe& probe);

  std::span<const Segment> segments() const { return segments_; }

 private:
  std::vector<Segment> segments_;
  std::map<const std::string*, std::unique_ptr<SpillFile>> files_;  // by the path in their extent
};

}  // namespace mr::detail
