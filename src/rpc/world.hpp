#pragma once

#include <mpi.h>

#include <string>
#include <vector>

#include "base/host/topology.hpp"

namespace mr::detail {

void start_mpi();
void finish_mpi();

// The ranks of one job, on communicators of its own, so that the caller's is left as it was.
class World {
 public:
  // One process and no MPI.
  World() = default;
  // Collective.
  explicit World(MPI_Comm comm);
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  // Of ranks 1 and up. Only rank 0 has it.
  const Topology& topology() const { return topology_; }
  // The ranks of this worker's site, in order; empty on rank 0.
  const std::vector<std::uint32_t>& site() const { return site_; }
  // How many ranks share the fullest node. Only rank 0 knows.
  std::uint32_t most_on_a_node() const { return most_on_a_node_; }
  // The workers of this one's column; null on rank 0.
  MPI_Comm column() const { return column_; }

  // Null if there is one rank.
  MPI_Comm everyone() const { return all_; }
  // Collective: every rank's bytes.
  std::vector<std::string> gather_all(const std::string& bytes) const;
  // The same, for rank 0 alone; the others get nothing.
  std::vector<std::string> gather(const std::string& bytes) const;
  // Collective: rank 0's bytes. It sleeps while it waits.
  std::string broadcast(std::string bytes) const;
  // Collective, so not for when a rank is lost, nor for a destructor.
  void close();

 private:
  MPI_Comm all_ = MPI_COMM_NULL;
  MPI_Comm column_ = MPI_COMM_NULL;
  std::vector<std::uint32_t> site_;
  Topology topology_ = Topology::flat(1);
  std::uint32_t most_on_a_node_ = 1;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace mr::detail
