// -j N: this process starts its own program again, under mpirun, on this machine.
#pragma once

#include <optional>

#include "cli/command_line.hpp"

namespace mr::detail {

// Returns the exit status.
int run_on_local_ranks(const Invocation& invocation);

// In rank 0 of those: what the first process read from its command line.
std::optional<Invocation> inherited_invocation();

}  // namespace mr::detail
