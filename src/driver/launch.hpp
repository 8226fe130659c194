#pragma once

#include <set>

#include "job/messages.hpp"
#include "master/run_context.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// Runs this rank's part of a job, or of all its stages.
JobOutcome launch(JobSpec job, Options options, RunContext& context);

// Lets the job choose its final form, and returns the reason for a refusal, if there is one.
std::string resolve_job(JobSpec& job, Options& options, bool is_stage);

// Runs this rank's part of one settled job.
JobOutcome run_job(const JobSpec& job, const Options& options, const std::string& problem,
                   RunContext& context);

}  // namespace mr::detail
