#include "rpc/world.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <numeric>
#include <thread>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/host/machine.hpp"

namespace mr::detail {
namespace {

void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int size = 0;
  MPI_Error_string(result, text.data(), &size);
  throw Error(Status::failed, std::string(call) + " failed: " + text.data());
}

// MPI_Wait spins, which takes a core from a rank that shares it.
void sleep_until_done(MPI_Request& request) {
  for (std::chrono::microseconds pause(20);;
       pause = std::min(2 * pause, std::chrono::microseconds(5000))) {
    int done = 0;
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done != 0) return;
    std::this_thread::sleep_for(pause);
  }
}

std::vector<std::string> receive_joined(const std::vector<int>& sizes, const auto& receive) {
  std::vector<int> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  std::string joined(static_cast<std::size_t>(starts.back()), '\0');
  receive(joined.data(), starts.data());
  std::vector<std::string> all;
  all.reserve(sizes.size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank)
    all.push_back(joined.substr(starts[rank], sizes[rank]));
  return all;
}

}  // namespace

void start_mpi() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
}

void finish_mpi() { MPI_Finalize(); }

World::World(MPI_Comm comm) {
  MPI_Comm_rank(comm, &rank_);
  MPI_Comm_size(comm, &size_);
  if (size_ == 1) return;
  // A split, unlike a duplicate, does not run the copy callbacks of the caller's attributes.
  check(MPI_Comm_split(comm, 0, rank_, &all_), "MPI_Comm_split");
  MPI_Comm_set_errhandler(all_, MPI_ERRORS_RETURN);
  check_node_name(broadcast(node_and_host()));

  const std::uint64_t node = checksum(node_identity());
  std::vector<std::uint64_t> nodes(rank_ == 0 ? size_ : 0);
  check(MPI_Gather(&node, 1, MPI_UINT64_T, nodes.data(), 1, MPI_UINT64_T, 0, all_), "MPI_Gather");
  if (rank_ == 0) topology_ = Topology(std::span(nodes).subspan(1));
  std::map<std::uint64_t, std::uint32_t> on_node;
  for (const std::uint64_t each : nodes)
    most_on_a_node_ = std::max(most_on_a_node_, ++on_node[each]);
  struct Place {
    int column = MPI_UNDEFINED;
    int site_size = 0;
  };
  std::vector<Place> places(1);
  std::vector<int> sizes{0};
  std::vector<int> starts{0};
  std::vector<std::uint32_t> sites;
  for (std::size_t worker = 0; worker + 1 < nodes.size(); ++worker) {
    const auto& site = topology_.sites[topology_.site_of[worker]];
    places.push_back(
        {static_cast<int>(topology_.column_of[worker]), static_cast<int>(site.size())});
    sizes.push_back(places.back().site_size);
    starts.push_back(static_cast<int>(sites.size()));
    for (const std::uint32_t mate : site) sites.push_back(mate + 1);
  }
  Place place;
  check(MPI_Scatter(places.data(), 2, MPI_INT, &place, 2, MPI_INT, 0, all_), "MPI_Scatter");
  site_.resize(place.site_size);
  check(MPI_Scatterv(sites.data(), sizes.data(), starts.data(), MPI_UINT32_T, site_.data(),
                     place.site_size, MPI_UINT32_T, 0, all_),
        "MPI_Scatterv");
  check(MPI_Comm_split(all_, place.column, rank_, &column_), "MPI_Comm_split");
}

void World::close() {
  if (column_ != MPI_COMM_NULL) MPI_Comm_free(&column_);
  if (all_ != MPI_COMM_NULL) MPI_Comm_free(&all_);
}

std::vector<std::string> World::gather_all(const std::string& bytes) const {
  if (size_ == 1) return {bytes};
  const int size = static_cast<int>(bytes.size());
  std::vector<int> sizes(static_cast<std::size_t>(size_));
  check(MPI_Allgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, all_), "MPI_Allgather");
  return receive_joined(sizes, [&](char* joined, const int* starts) {
    check(
        MPI_Allgatherv(bytes.data(), size, MPI_BYTE, joined, sizes.data(), starts, MPI_BYTE, all_),
        "MPI_Allgatherv");
  });
}

std::vector<std::string> World::gather(const std::string& bytes) const {
  if (size_ == 1) return {bytes};
  const int size = static_cast<int>(bytes.size());
  std::vector<int> sizes(rank_ == 0 ? static_cast<std::size_t>(size_) : 0);
  check(MPI_Gather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, 0, all_), "MPI_Gather");
  return receive_joined(sizes, [&](char* joined, const int* starts) {
    check(
        MPI_Gatherv(bytes.data(), size, MPI_BYTE, joined, sizes.data(), starts, MPI_BYTE, 0, all_),
        "MPI_Gatherv");
  });
}

std::string World::broadcast(std::string bytes) const {
  if (size_ == 1) return bytes;
  MPI_Request request = MPI_REQUEST_NULL;
  int size = static_cast<int>(bytes.size());
  check(MPI_Ibcast(&size, 1, MPI_INT, 0, all_, &request), "MPI_Ibcast");
  sleep_until_done(request);
  bytes.resize(static_cast<std::size_t>(size));
  check(MPI_Ibcast(bytes.data(), size, MPI_BYTE, 0, all_, &request), "MPI_Ibcast");
  sleep_until_done(request);
  return bytes;
}

}  // namespace mr::detail
