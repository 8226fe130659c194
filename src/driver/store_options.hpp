#pragma once

#include <string>

#include "master/run_context.hpp"
#include "store/master/store_master.hpp"

namespace mr::detail {

// How a job or an `fs` command called `name` mounts the store. The mount notes in `context` which
// ranks it has lost. `time_limit` counts from the start of the launch, and is 0 if there is none.
chunks::MountOptions store_options(RunContext& context, const std::string& name,
                                   const std::string& store, double timeout, double time_limit);

}  // namespace mr::detail
