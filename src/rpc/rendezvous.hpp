#pragma once

#include "rpc/session.hpp"

namespace mr::detail {

// A barrier that outlives lost ranks, and that any thread may wait at. All ranks make it, on their
// main threads.
class Rendezvous {
 public:
  using Failure = std::optional<std::pair<Status, std::string>>;
  struct Outcome {
    Failure failure;  // the first that any rank has brought
    std::vector<Rank> lost;
    MR_FIELDS(failure, lost)
  };

  explicit Rendezvous(Session& session);

  // Waits until every rank that lives is at this stage or a later one.
  static Outcome meet(RpcChannel& channel, std::uint32_t stage, Failure failure = {});

 private:
  void release_arrived();

  Session& session_;
  std::mutex mutex_;                                                        // for the next three
  std::map<std::uint32_t, std::vector<std::pair<Rank, Respond>>> waiting_;  // by stage
  std::size_t arrivals_ = 0;
  Failure failure_;
  RpcService service_;
  std::unique_ptr<Ticker> ticker_;
};

}  // namespace mr::detail
