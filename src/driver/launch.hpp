#pragma once

#include "job/messages.hpp"
#include "mr/detail/job_spec.hpp"
#include "rpc/session.hpp"

namespace mr::detail {

// Runs this rank's part of a job or a pipeline, with the store if one is named. Then it closes the
// session.
JobOutcome launch(JobSpec job, Options options, Session& session);

}  // namespace mr::detail
