#include "rpc/membership.hpp"

#include <gtest/gtest.h>

#include "rpc/rpc_endpoint.hpp"

namespace mr::detail {
namespace {

using Reason = Membership::Reason;
using Losses = std::vector<Membership::Loss>;
using Ranks = std::set<Rank>;

TEST(Membership, RankZeroLosesOnlyTheWorkerThatIsSilentPastTheTimeout) {
  Membership members(0, 3, 10);
  members.heard(1, 4);
  members.check(10);
  EXPECT_TRUE(members.intact());
  members.check(11);
  EXPECT_EQ(members.lost(), Ranks{2});
  EXPECT_FALSE(members.intact());
  members.check(12);
  EXPECT_EQ(members.take_losses(), (Losses{{2, Reason::silent}}));
  EXPECT_EQ(members.take_losses(), Losses{});
}

TEST(Membership, InTheShuffleAFewSilentWorkersAreGivenUpSoonerButManyAreNot) {
  for (const Rank silent : {2U, 3U}) {
    Membership members(0, 9, 60);
    for (Rank rank = silent + 1; rank < 9; ++rank) members.heard(rank, 10);
    members.check(11);
    members.set_impatient(true);
    members.check(10);
    EXPECT_EQ(members.lost(), Ranks{});
    members.check(11);
    EXPECT_EQ(members.lost(), (silent == 2 ? Ranks{1, 2} : Ranks{}));
  }
}

TEST(Membership, ASilentWorkerComesBackButItsLossIsStillTold) {
  Membership members(0, 2, 10);
  members.check(11);
  members.heard(1, 12);
  EXPECT_EQ(members.lost(), Ranks{});
  EXPECT_EQ(members.take_losses(), (Losses{{1, Reason::silent}}));
  EXPECT_FALSE(members.intact());
  members.check(23);
  EXPECT_EQ(members.take_losses(), (Losses{{1, Reason::silent}}));
}

TEST(Membership, ALateMessageDoesNotBringBackAWorkerThatDiedOrLeft) {
  Membership members(0, 3, 10);
  members.lose(1, Reason::died);
  members.lose(2, Reason::left);
  members.heard(1, 1);
  members.heard(2, 1);
  EXPECT_EQ(members.lost(), (Ranks{1, 2}));
  EXPECT_TRUE(members.has_failed(1));
  EXPECT_FALSE(members.has_failed(2));
}

TEST(Membership, SilenceAfterAGoodbyeIsNoFailure) {
  Membership members(0, 2, 10);
  members.lose(1, Reason::left);
  members.check(100);
  EXPECT_TRUE(members.intact());
  EXPECT_EQ(members.take_losses(), (Losses{{1, Reason::left}}));
}

TEST(Membership, AWorkerTakesRankZerosWordOnTheOthers) {
  Membership members(1, 4, 10);
  members.heard(0, 100);
  members.lose(2, Reason::died);
  members.check(101);
  EXPECT_EQ(members.lost(), Ranks{});
  members.adopt({3});
  EXPECT_EQ(members.lost(), Ranks{3});
  members.adopt({});
  EXPECT_EQ(members.lost(), Ranks{});
}

TEST(Membership, TheLossOfRankZeroIsFinal) {
  Membership members(1, 2, 10);
  members.check(11);
  members.heard(0, 12);
  members.adopt({});
  EXPECT_TRUE(members.has_failed(0));
}

TEST(Membership, AShorterTimeoutDoesNotCountEarlierSilence) {
  Membership members(0, 2, 30);
  members.set_timeout(1, 20);
  members.check(20.9);
  EXPECT_EQ(members.lost(), Ranks{});
  members.check(21.1);
  EXPECT_EQ(members.lost(), Ranks{1});
}

struct Square {
  using Answer = int;
  int number = 0;
  MR_FIELDS(number)
};

TEST(RpcEndpoint, KeepsARequestForItsServiceAndFailsOneThatComesAfterIt) {
  RpcEndpoint endpoint(MPI_COMM_NULL, 0, 1, {}, 10);
  auto early = endpoint.start(0, Square{3});
  EXPECT_FALSE(is_ready(early));
  {
    RpcService service(endpoint);
    service.on<Square>([](Square square, const Call& call) {
      call.respond(Reply::of([&] {
        if (square.number < 0) refuse("too small");
        return square.number * square.number;
      }));
    });
    EXPECT_EQ(early.get().as<int>(), 9);
    EXPECT_EQ(endpoint.ask_master(Square{4}), 16);
    EXPECT_EQ(endpoint.exchange(0, Square{-1}).fault, Fault::refused);
  }
  EXPECT_EQ(endpoint.exchange(0, Square{5}).fault, Fault::unreachable);
}

}  // namespace
}  // namespace mr::detail
