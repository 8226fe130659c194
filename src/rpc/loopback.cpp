#include <array>

#include "rpc/link.hpp"

namespace mr::detail {
namespace {

class Loopback final : public Link {
 public:
  using Queues = std::array<std::vector<Delivery>, 2>;
  Loopback(std::shared_ptr<Queues> queues, std::size_t end)
      : queues_(std::move(queues)), end_(end) {}

  void send(std::uint32_t /*peer*/, Bytes message) override {
    queues_->at(1 - end_).push_back({0, *message});
  }
  std::vector<Delivery> poll() override { return std::exchange(queues_->at(end_), {}); }
  bool sending_to(std::uint32_t /*peer*/) const override { return false; }

 private:
  std::shared_ptr<Queues> queues_;
  std::size_t end_;
};

}  // namespace

std::pair<std::unique_ptr<Link>, std::unique_ptr<Link>> make_loopback() {
  const auto queues = std::make_shared<Loopback::Queues>();
  return {std::make_unique<Loopback>(queues, 0), std::make_unique<Loopback>(queues, 1)};
}

}  // namespace mr::detail
