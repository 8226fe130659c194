#pragma once

#include <functional>
#include <vector>

#include "rpc/rpc_channel.hpp"

namespace mr::detail {

// Workers to whom the master's file thread hands requests that any rank can serve, and that do no
// harm if two ranks do. So it need not wait for one that is lost or slow.
class Helpers {
 public:
  Helpers() = default;
  // Those of different nodes should come in turn.
  Helpers(RpcChannel& channel, std::vector<Rank> ranks, double patience)
      : channel_(&channel), ranks_(std::move(ranks)), patience_(patience) {}

  // Calls `take` with each request's answer, in any order. `serve` answers those that no worker
  // has. A single request is not handed out.
  template <class Request, class Serve, class Take>
  void run(const std::vector<Request>& requests, Serve serve, Take take) const {
    using Answer = decltype(serve(requests[0]));
    const auto left = hand_out(
        requests.size(),
        [&](std::size_t index, Rank rank, Respond then) {
          channel_->call(rank, requests[index], std::move(then));
        },
        [&](const Reply& reply) { take(reply.as<Answer>()); });
    for (const std::size_t index : left) take(serve(requests[index]));
  }

 private:
  // Returns the indexes that got no answer.
  std::vector<std::size_t> hand_out(std::size_t count,
                                    const std::function<void(std::size_t, Rank, Respond)>& ask,
                                    const std::function<void(const Reply&)>& take) const;

  RpcChannel* channel_ = nullptr;
  std::vector<Rank> ranks_;
  double patience_ = 0;  // seconds
};

}  // namespace mr::detail
