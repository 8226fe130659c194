// What the scheduler tells workers to do.
#pragma once

#include <cstdint>
#include <variant>

#include "base/wire.hpp"

namespace mr::detail {

using WorkerId = std::uint32_t;  // from 0
using NodeId = std::uint32_t;
using TaskId = std::uint32_t;     // the M maps, then the R reduces
using AttemptId = std::uint64_t;  // from 1, in each launch
inline constexpr std::uint32_t none = UINT32_MAX;

struct Assignment {
  WorkerId worker = 0;
  AttemptId attempt = 0;
  TaskId task = 0;
  MR_FIELDS(worker, attempt, task)
};

namespace command {

struct RunMap : Assignment {};
// Check an earlier attempt's output, in place of running the map.
struct AdoptMap : Assignment {};
struct Cancel : Assignment {};
// Fetch the partitions of `count` consecutive tasks together, and then reduce each. Their attempts
// are consecutive too.
struct RunReduces : Assignment {
  std::uint32_t count = 1;
  MR_FIELDS(worker, attempt, task, count)
};
// Tell a worker, or with `none` all of them, the shuffle's plan and their site's map outputs.
struct AnnounceShuffle {
  WorkerId worker = none;
};

}  // namespace command

using Command = std::variant<command::RunMap, command::AdoptMap, command::Cancel,
                             command::RunReduces, command::AnnounceShuffle>;

}  // namespace mr::detail
