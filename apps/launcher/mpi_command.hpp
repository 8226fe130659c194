// The command that starts the ranks: srun or mpirun, with the flags under which survivors live.
#pragma once

#include "launcher/options.hpp"

namespace mrapp {

// Open MPI's mpirun outlives a worker. Slurm's PMIx kills the whole step if the worker shared its
// node with another rank. So mpirun is the default wherever it can work.
bool mpirun_suits_allocation();

// On `nodes`, which are what is left of `all_nodes`; the ranks shrink with them.
Words mpi_command(const std::string& launcher, const LaunchOptions& options, const Words& nodes,
                  std::size_t all_nodes);

}  // namespace mrapp
