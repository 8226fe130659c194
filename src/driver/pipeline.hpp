#pragma once

#include "driver/job_runner.hpp"

namespace mr::detail {

// Runs a job that has stages.
JobOutcome run_pipeline(const JobSpec& job, const Options& options, JobRunner& runner);

}  // namespace mr::detail
