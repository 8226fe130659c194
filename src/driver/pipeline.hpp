#pragma once

#include "driver/launch.hpp"

namespace mr::detail {

// Runs a job that has stages.
JobOutcome run_stages(const JobSpec& job, const Options& options, RunContext& context);

}  // namespace mr::detail
