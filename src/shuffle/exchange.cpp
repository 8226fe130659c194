#include "shuffle/exchange.hpp"

namespace mr::detail {

Exchange::Exchange(ShuffleContext& context, ColumnPlan plan, SiteOutputs outputs)
    : context_(context),
      plan_(std::move(plan)),
      sites_(plan_.sources.size()),
      slots_(context.budget.messages(), sites_),
      setup_{.budget = context.budget,
             .space = &context.space,
             .maps = context.maps,
             .sources = plan_.sources.size() - std::ranges::count(plan_.sources, none)},
      is_own_source_(std::exchange(plan_.sources.at(outputs.site), none) != none),
      incoming_(std::make_shared<Buffer>(slots_.count * slots_.size)) {
  std::erase(plan_.sources, none);
  setup_.local = std::make_shared<const SiteOutputs>(std::move(outputs));
}

template <class... Arguments>
auto Exchange::on_main_thread(void (Exchange::*work)(Arguments...)) {
  return [weak = weak_from_this(), work, &mailbox = context_.mailbox](Arguments... arguments) {
    mailbox.post([=] {
      if (const auto self = weak.lock(); self && !self->stopped_) ((*self).*work)(arguments...);
    });
  };
}

void Exchange::start(std::shared_ptr<PagePool> pool) {
  setup_.pool = std::move(pool);
  packer_ =
      std::make_shared<MessagePacker>(context_.self, setup_.local, context_.budget, sites_,
                                      MessagePacker::Events{on_main_thread(&Exchange::on_packed),
                                                            on_main_thread(&Exchange::on_lost)});
}

void Exchange::wake_packer() {
  context_.reader.run([packer = packer_] { packer->work(); });
}

void Exchange::stop() {
  stopped_ = true;
  context_.unpacker.run([buffers = std::exchange(fetches_, {})] {});  // which removes their files
  packer_->stop();
  wake_packer();
}

std::shared_ptr<FetchBuffer> Exchange::fetch(const FetchRequest& request) {
  auto buffer = fetches_[request.id] = std::make_shared<FetchBuffer>(setup_, request);
  ask_sources(request);
  return buffer;
}

void Exchange::cancel(std::uint32_t id) {
  auto fetch = fetches_.extract(id);
  if (!fetch) return;
  ask_sources({.id = id});
  context_.unpacker.run([buffer = std::move(fetch.mapped())] {});  // which removes its file
}

void Exchange::ask_sources(const FetchRequest& request) {
  if (!plan_.sources.empty()) requests_.push_back(request);
  if (is_own_source_) on_request(context_.self, request);
}

std::optional<FetchRequest> Exchange::take_request() {
  if (requests_.empty()) return std::nullopt;
  const FetchRequest request = requests_.front();
  requests_.pop_front();
  return request;
}

void Exchange::on_request(WorkerId from, const FetchRequest& request) {
  packer_->request(from, request);
  wake_packer();
}

void Exchange::on_packed(Message message) {
  message.peer == context_.self ? unpack(message) : flow_.packed(message);
}

void Exchange::on_sent(const Message& message) {
  ++sent_;
  packer_->release(message);
  wake_packer();
}

void Exchange::unpack(const Message& message) {
  const std::string_view bytes(
      (message.peer == context_.self ? outgoing() : incoming()) + offset_of(message), message.size);
  const std::uint32_t id = load<MessageHead>(bytes.data()).fetch;
  const auto fetch = fetches_.find(id);
  if (fetch == fetches_.end()) return on_unpacked(message, 0);  // it was cancelled
  context_.unpacker.run([=, buffer = fetch->second, memory = std::pair(packer_, incoming_),
                         then = on_main_thread(&Exchange::on_unpacked)] {
    then(message, buffer->add(message.peer, bytes) ? id : 0);
  });
}

void Exchange::on_unpacked(Message message, std::uint32_t completed) {
  ++unpacked_;
  message.peer == context_.self ? on_sent(message) : flow_.unpacked(message.slot);
  if (const auto fetch = fetches_.extract(completed))
    context_.report(message::Fetched{completed, fetch.mapped()->bytes()});
}

}  // namespace mr::detail
