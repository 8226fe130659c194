// Whether this process is a rank of mpirun, srun or the like. Their variables alone do not tell:
// every command typed in `srun --pty bash` has them too.
#pragma once

#include <string>

namespace mr::detail {

class Launcher {
 public:
  // No launcher.
  Launcher() = default;
  // The one of which this process is a rank, through any wrapper scripts.
  static Launcher find();

  // Without a launcher MPI is never started: a lone rank would gain nothing, and many login nodes
  // forbid it.
  bool needs_mpi() const { return needs_mpi_; }
  // Both are 0 if the launcher does not say.
  int rank() const { return rank_; }
  int size() const { return size_; }

  // False if MPI_Init is sure to abort, or to find no other rank.
  static bool is_known_to_mpi();
  // The cause and the remedy if the launcher started several ranks and MPI sees one, or has not
  // been started. Otherwise empty.
  std::string mismatch() const;

 private:
  std::string name_;
  bool needs_mpi_ = false;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace mr::detail
