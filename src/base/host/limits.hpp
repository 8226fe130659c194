// The limits that `ulimit` sets on this process.
#pragma once

#include <cstdint>

namespace mr::detail {

std::uint64_t open_file_limit();
// To what mrapp can use, if the hard limit allows.
void raise_open_file_limit();

// The most --memory that fits under `ulimit -v` and `ulimit -d`.
std::uint64_t memory_within_limits();

}  // namespace mr::detail
