#pragma once

#include <functional>
#include <string>

#include "driver/launch.hpp"

namespace mr::detail {

// Runs `work` on rank 0, and gives every rank its result, or throws the same Error on each. Unlike
// a broadcast it outlives lost workers, and workers give up on a silent rank 0.
std::string run_on_rank0(RunContext& context, double timeout,
                         const std::function<std::string()>& work);

}  // namespace mr::detail
