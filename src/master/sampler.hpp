#pragma once

#include <vector>

#include "base/budget.hpp"
#include "job/job_record.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// Runs the job's map on records from all over the input, and returns the boundaries that share
// out their keys evenly. They depend only on the input, the job and R. Throws if the map fails.
std::vector<Boundary> sample_boundaries(const JobSpec& job, const JobRecord& record,
                                        const Options& options, const Budget& budget);

}  // namespace mr::detail
