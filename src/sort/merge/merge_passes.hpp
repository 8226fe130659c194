#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sort/merge/merger.hpp"
#include "sort/spill_file.hpp"

namespace mr::detail {

// The segments of a partition in input order, few enough for one merge. When they are too many,
// neighbours are merged into files first; since only neighbours are, order is kept with no tags.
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
