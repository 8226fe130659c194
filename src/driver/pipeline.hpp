#pragma once

#include "driver/launch.hpp"

namespace mr::detail {

// Runs a job that has stages.
Ending run_stages(const JobSpec& job, const Options& options, RunContext& context);

}  // namespace mr::detail
