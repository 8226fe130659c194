#pragma once

#include "job/job_record.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// The nodes that hold the most of each map's input, by its file system or else by its reader.
struct InputLocations {
  std::vector<std::string> nodes;
  std::vector<std::vector<std::uint32_t>> of_task;  // indexes into `nodes`; empty if no map has any
};

InputLocations locate_inputs(const JobSpec& job, const JobRecord& record);

}  // namespace mr::detail
