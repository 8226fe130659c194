#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "sort/merge/grouped_keys.hpp"
#include "sort/merge/merger.hpp"
#include "sort/spill_file.hpp"

namespace mr::detail {

// Throws Fatal if the keys of some group are not neighbours, or are in two partitions, and names
// two of them through `show`. It sorts the groups on scratch, in files that start with `name`.
void require_whole_groups(std::span<const Segment> segments, const Grouping& grouping,
                          const Budget& budget, MergeBuffers& buffers, const SpillSpace& space,
                          const std::string& name, Probe& probe,
                          const std::function<std::string(std::string_view key)>& show);

}  // namespace mr::detail
