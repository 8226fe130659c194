// Whether mr::main starts MPI, and what it does if the launcher does not fit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rpc/launcher.hpp"

namespace mr::detail {

struct MpiStart {
  bool started = false;            // by this call, so that it is the caller's to finish
  std::optional<int> exit_status;  // if this process is to run nothing
};

// Prints any refusal itself, on the launcher's first rank.
MpiStart start_mpi_if_launched(const Launcher& launcher, const std::vector<std::string>& arguments);

}  // namespace mr::detail
