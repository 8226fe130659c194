#include "shuffle/direct_transport.hpp"

namespace mr::detail {

void DirectTransport::serve(std::shared_ptr<Exchange> exchange) {
  exchange_ = std::move(exchange);
  granted_.clear();
  for (Early& each : std::exchange(early_, {}))
    receive(each.from, each.signal, std::move(each.message));
}

void DirectTransport::receive(WorkerId from, const ShuffleSignal& signal, Bulk message) {
  const std::uint32_t epoch = exchange_ ? exchange_->plan().epoch : 0;
  if (signal.epoch > epoch) return early_.push_back({from, signal, std::move(message)});
  if (signal.epoch < epoch) return;
  Exchange& exchange = *exchange_;
  if (signal.request.id != 0) return exchange.on_request(from, signal.request);
  if (signal.offer != 0) return exchange.flow().on_offer(from, signal.offer);
  if (signal.grant) {
    const Exchange::Message granted = exchange.flow().on_grant(from);
    send_({&from, 1}, {epoch},
          std::make_shared<const std::string>(exchange.outgoing() + exchange.offset_of(granted),
                                              granted.size));
    return exchange.on_sent(granted);
  }
  const auto granted = std::ranges::find(granted_, from, &Exchange::Message::peer);
  message->copy(exchange.incoming() + exchange.offset_of(*granted), granted->size);
  exchange.unpack(*granted);
  granted_.erase(granted);
}

bool DirectTransport::poll() {
  if (!exchange_ || !exchange_->has_news()) return false;
  const std::uint32_t epoch = exchange_->plan().epoch;
  if (const auto request = exchange_->take_request())
    send_(exchange_->plan().sources, {epoch, *request}, nullptr);
  for (const Exchange::Message& offer : exchange_->flow().take_offers())
    send_({&offer.peer, 1}, {.epoch = epoch, .offer = offer.size}, nullptr);
  for (const Exchange::Message& grant : exchange_->flow().take_grants()) {
    granted_.push_back(grant);
    send_({&grant.peer, 1}, {.epoch = epoch, .grant = true}, nullptr);
  }
  return true;
}

}  // namespace mr::detail
