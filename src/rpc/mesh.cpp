#include "rpc/mesh.hpp"

#include <numeric>

#include "mr/detail/numbers.hpp"
#include "rpc/keep_forever.hpp"

namespace mr::detail {
namespace {

constexpr int bulk_tag = Mesh::first_tag + 1;

std::vector<int> all_of(int ranks) {
  std::vector<int> all(static_cast<std::size_t>(ranks));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

Mesh::Mesh(MPI_Comm comm, int ranks) : comm_(comm), link_(comm, all_of(ranks), first_tag) {}

Mesh::~Mesh() {
  for (auto& [bulk, request] : leaving_) keep_forever(std::const_pointer_cast<std::string>(bulk));
  for (auto& [rank, arrivals] : arriving_) {
    for (Arrival& arrival : arrivals) keep_forever(arrival.delivery.bulk);
  }
}

// The head ends with the size of the bulk.
void Mesh::send(std::uint32_t rank, std::string head, Link::Bytes bulk) {
  const int size = bulk ? static_cast<int>(bulk->size()) : 0;
  head.resize(head.size() + sizeof size);
  store(head.data() + head.size() - sizeof size, size);
  link_.send(rank, std::make_shared<const std::string>(std::move(head)));
  if (size == 0) return;
  auto& [bytes, request] = leaving_.emplace_back(std::move(bulk), MPI_REQUEST_NULL);
  // The link reports a rank that is dead.
  if (MPI_Isend(bytes->data(), size, MPI_BYTE, static_cast<int>(rank), bulk_tag, comm_, &request) !=
      MPI_SUCCESS) {
    leaving_.pop_back();
  }
}

std::vector<Mesh::Delivery> Mesh::poll() {
  std::vector<Delivery> deliveries;
  for (auto& [rank, head] : link_.poll()) {
    if (!head) {
      deliveries.push_back({rank});
      continue;
    }
    const auto size = load<int>(head->data() + head->size() - sizeof(int));
    head->resize(head->size() - sizeof(int));
    Arrival& arrival = arriving_[rank].emplace_back(
        Arrival{{rank, std::move(head), std::make_shared<std::string>(size, '\0')}});
    if (size > 0 && MPI_Irecv(arrival.delivery.bulk->data(), size, MPI_BYTE, static_cast<int>(rank),
                              bulk_tag, comm_, &arrival.request) != MPI_SUCCESS) {
      arrival = {{rank}};
    }
  }
  for (auto entry = arriving_.begin(); entry != arriving_.end();) {
    auto& [rank, arrivals] = *entry;
    for (; !arrivals.empty(); arrivals.pop_front()) {
      int done = 0;
      const bool failed =
          MPI_Test(&arrivals.front().request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS;
      if (!failed && done == 0) break;
      deliveries.push_back(failed ? Delivery{rank} : std::move(arrivals.front().delivery));
    }
    entry = arrivals.empty() ? arriving_.erase(entry) : std::next(entry);
  }
  for (auto send = leaving_.begin(); send != leaving_.end();) {
    int done = 0;
    const bool failed = MPI_Test(&send->second, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS;
    send = failed || done != 0 ? leaving_.erase(send) : std::next(send);
  }
  return deliveries;
}

}  // namespace mr::detail
