#pragma once

#include <deque>
#include <list>
#include <map>

#include "rpc/mpi_link.hpp"

namespace mr::detail {

// Messages between any two ranks, in order and with no call that blocks. Each has a short head,
// and may have a bulk that travels in one piece with no copy. Main thread only.
class Mesh {
 public:
  static constexpr int first_tag = 32766;  // it uses this and the next, the last that MPI promises

  struct Delivery {
    std::uint32_t rank = 0;
    std::optional<std::string> head;  // empty if MPI reports that the rank is dead
    std::shared_ptr<std::string> bulk;
  };

  Mesh(MPI_Comm comm, int ranks);
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  ~Mesh();

  void send(std::uint32_t rank, std::string head, Link::Bytes bulk);
  std::vector<Delivery> poll();
  bool sending_to(std::uint32_t rank) const { return link_.sending_to(rank); }

 private:
  struct Arrival {
    Delivery delivery;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm comm_;
  MpiLink link_;
  std::list<std::pair<Link::Bytes, MPI_Request>> leaving_;
  std::map<std::uint32_t, std::deque<Arrival>> arriving_;
};

}  // namespace mr::detail
