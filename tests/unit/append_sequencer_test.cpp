#include "store/server/append_sequencer.hpp"

#include <gtest/gtest.h>

namespace mr::detail::chunks {
namespace {

// Replicas and a master that accept everything.
class WillingChannel final : public RpcChannel {
 public:
  void call_method(Rank, Method, std::string, Bulk, Respond then) override { then({}); }
  bool is_lost(Rank) override { return false; }
};

TEST(AppendSequencer, ForgetsOldLeasesAndNeverWritesOverTheirRecords) {
  Client client(std::make_shared<WillingChannel>(), {.disk_of_rank = {0}}, 0);
  AppendSequencer sequencer(client);
  const auto append = [&](Version lease) {
    const auto reply = std::make_shared<std::promise<Reply>>();
    auto answered = reply->get_future();
    sequencer.append({.chunk = {lease, lease}, .ranks = {0}}, std::make_shared<std::string>("abc"),
                     [reply](Reply each) { reply->set_value(std::move(each)); });
    return answered.get();
  };
  const Version last = AppendSequencer::most_leases + 10;
  for (Version lease = 1; lease <= last; ++lease) ASSERT_EQ(append(lease).as<std::uint32_t>(), 0);

  EXPECT_EQ(append(last).as<std::uint32_t>(), 3);
  EXPECT_EQ(append(1).fault, Fault::expired);
}

}  // namespace
}  // namespace mr::detail::chunks
