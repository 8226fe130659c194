#include "rpc/callers_world.hpp"

#include "base/errors.hpp"
#include "rpc/launcher.hpp"

namespace mr::detail {
namespace {

bool mpi_was_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

}  // namespace

bool mpi_is_running() {
  int initialized = 0;
  MPI_Initialized(&initialized);
  return initialized != 0 && !mpi_was_finalized();
}

World callers_world(MPI_Comm comm, const std::string& call) {
  if (comm == MPI_COMM_NULL) {
    refuse(call + " was given MPI_COMM_NULL; call it only on the ranks of the communicator");
  }
  if (mpi_is_running()) {
    int is_inter = 0;
    MPI_Comm_test_inter(comm, &is_inter);
    if (is_inter != 0) refuse(call + " was given an intercommunicator; merge it first");
    static const std::string mismatch = Launcher::find().mismatch();
    if (comm != MPI_COMM_SELF && !mismatch.empty()) refuse(mismatch);
    return World(comm);
  }
  // Each rank would run a job of its own, and take its share for the whole result.
  if (comm != MPI_COMM_SELF && Launcher::find().needs_mpi()) {
    refuse(call + " cannot reach the other ranks; call it " +
           (mpi_was_finalized() ? "before MPI_Finalize" : "after MPI_Init"));
  }
  return {};
}

}  // namespace mr::detail
