#include "rpc/heartbeat_relay.hpp"

#include <gtest/gtest.h>

namespace mr::detail {
namespace {

TEST(HeartbeatRelay, TheFirstOfASiteSpeaksForTheOthers) {
  const std::vector<Rank> site{4, 5, 6};
  HeartbeatRelay relay(4, 8, site);
  EXPECT_EQ(relay.neighbours(), (std::set<Rank>{5, 6}));
  EXPECT_EQ(HeartbeatRelay(6, 8, site).neighbours(), std::set<Rank>{4});
  relay.heard_neighbour(6);
  EXPECT_EQ(relay.take_heard(), std::vector<Rank>{6});
  EXPECT_EQ(relay.take_heard(), std::vector<Rank>{});
}

TEST(HeartbeatRelay, BothEndsSpeakDirectlyOnceTheRelayFallsSilent) {
  const std::vector<Rank> site{4, 5, 6};
  for (auto [end, other] : {std::pair(HeartbeatRelay(5, 8, site), Rank{0}),
                            std::pair(HeartbeatRelay(0, 8, {}), Rank{5})}) {
    EXPECT_TRUE(end.is_direct(other, 0, 1));
    end.heard(other, true, 10);
    EXPECT_FALSE(end.is_direct(other, 12, 1));
    EXPECT_TRUE(end.is_direct(other, 13, 1));
  }
}

}  // namespace
}  // namespace mr::detail
