#pragma once

#include "rpc/rpc_channel.hpp"
#include "shuffle/exchange.hpp"

namespace mr::detail {

// One step of the shuffle's protocol, from one worker to another. With none of these set, a message
// comes with it.
struct ShuffleSignal {
  std::uint32_t epoch = 0;
  FetchRequest request;
  std::uint32_t offer = 0;
  bool grant = false;
  MR_FIELDS(epoch, request, offer, grant)
};

// Carries the shuffle point to point, for a column that has lost a member. It needs no repair when
// another dies. Main thread only.
class DirectTransport {
 public:
  using Send = std::function<void(std::span<const WorkerId> to, const ShuffleSignal&, const Bulk&)>;

  explicit DirectTransport(Send send) : send_(std::move(send)) {}

  void serve(std::shared_ptr<Exchange> exchange);
  // Those of a later epoch are kept for it.
  void receive(WorkerId from, const ShuffleSignal& signal, Bulk message);
  // Returns whether it sent anything.
  bool poll();

 private:
  struct Early {
    WorkerId from;
    ShuffleSignal signal;
    Bulk message;
  };

  Send send_;
  std::shared_ptr<Exchange> exchange_;
  std::vector<Early> early_;
  std::deque<Exchange::Message> granted_;
};

}  // namespace mr::detail
