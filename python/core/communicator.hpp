#pragma once

#include <mpi.h>

#include "interpreter.hpp"
#include "mr/detail/embedding.hpp"

namespace mr::python {

// Of an mpi4py communicator. None is this process alone, and "world" all that the launcher started.
inline MPI_Comm communicator_of(py::handle comm) {
  if (comm.is_none()) return MPI_COMM_SELF;
  if (py::isinstance<py::str>(comm)) {
    detail::join_other_ranks();
    return MPI_COMM_WORLD;
  }
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0) {
    throw Error(Status::refused,
                "the MPI that mrapp was built with has not been started; build mrapp and mpi4py "
                "with the same MPI");
  }
  return MPI_Comm_f2c(comm.attr("py2f")().cast<MPI_Fint>());
}

}  // namespace mr::python
