#pragma once

#include <string>

#include "rpc/world.hpp"

namespace mr::detail {

// Whether MPI may be called: it has been initialized, and not yet finalized.
bool mpi_is_running();

// The ranks of the communicator that a program gave to `call`. Where MPI is not running, a process
// that no launcher started is all the ranks there are. Refuses what MPI would abort on.
World callers_world(MPI_Comm comm, const std::string& call);

}  // namespace mr::detail
