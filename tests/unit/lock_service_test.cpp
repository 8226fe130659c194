// One suite for both lock services. The system tests name an etcd in MR_TEST_ETCD.
#include <gtest/gtest.h>

#include "lock/embedded_locks.hpp"
#include "lock/etcd_locks.hpp"
#include "lock/lock_session.hpp"
#include "support/files.hpp"

namespace mr::detail::locks {
namespace {

class Locks : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "etcd" && !environment("MR_TEST_ETCD")) GTEST_SKIP() << "no etcd is named";
    restart();
  }

  void restart() {
    if (GetParam() == "etcd") {
      service_ = connect_to_etcd(
          {.urls = environment("MR_TEST_ETCD").value_or(""), .prefix = directory_ / ""});
      return;
    }
    server_.reset();
    server_.emplace(*endpoint_, directory_ / "locks", lease_);
    service_ = connect_to_rank0(endpoint_, 30);
  }

  void wait_until_gone(const std::string& prefix) {
    for (Listing listing; !(listing = service_->list(prefix)).files.empty();)
      service_->watch(prefix, listing.revision, never_);
  }

  test::TemporaryDirectory directory_;
  Lease lease_{directory_.path(), "token", 10, "", ""};
  std::shared_ptr<RpcEndpoint> endpoint_ =
      std::make_shared<RpcEndpoint>(MPI_COMM_NULL, 0, 1, std::span<const Rank>(), 30);
  std::optional<LockServer> server_;
  std::unique_ptr<LockService> service_;
  std::atomic<bool> never_{false};
};

TEST_P(Locks, ALockIsExclusiveAndItsNextHolderFencesOutTheLast) {
  std::optional<LockSession> first(std::in_place, *service_, 30, [] {});
  LockSession second(*service_, 30, [] {});
  const Guard old = first->try_lock("lock", "first").value_or(Guard{});
  EXPECT_GT(old.created, 0);
  EXPECT_EQ(first->try_lock("lock", "first").value_or(Guard{}).created, old.created);
  EXPECT_FALSE(second.try_lock("lock", "second"));
  EXPECT_TRUE(service_->write(old, "file", "1", 0));
  first.reset();
  const Guard next = second.try_lock("lock", "second").value_or(Guard{});
  EXPECT_GT(next.created, old.created);
  EXPECT_FALSE(service_->write(old, "file", "2", 0));
  EXPECT_FALSE(service_->remove(old, "file"));
  EXPECT_EQ(service_->list("file").files["file"].contents, "1");
  EXPECT_TRUE(service_->remove(next, "file"));
  EXPECT_TRUE(service_->list("file").files.empty());
}

TEST_P(Locks, ASessionThatIsNotRenewedEndsWithItsFilesAndWakesAWatch) {
  const LockSession renewed(*service_, 2, [] { ADD_FAILURE(); });
  const SessionId silent = service_->open_session(2);
  ASSERT_TRUE(service_->write({"a/1"}, "a/1", "", silent));
  ASSERT_TRUE(service_->keep_alive(silent));
  wait_until_gone("a/");
  EXPECT_FALSE(service_->keep_alive(silent));
  EXPECT_FALSE(service_->write({"a/1"}, "a/1", "", silent));
  EXPECT_TRUE(renewed.is_valid());
}

TEST_P(Locks, AHolderHearsThatItsSessionHasEnded) {
  std::promise<void> ended;
  LockSession session(*service_, 2, [&] { ended.set_value(); });
  ASSERT_TRUE(session.try_lock("lock", ""));
  service_->close_session(service_->list("lock").files["lock"].session);
  ended.get_future().get();
  EXPECT_FALSE(session.is_valid());
}

TEST_P(Locks, FilesAndFencingNumbersOutlastARestart) {
  const std::string bytes("\0\xff\n", 3);
  ASSERT_TRUE(service_->write({"none"}, "tables/t", bytes, 0));
  ASSERT_TRUE(service_->write({"none"}, "tablesu", "", 0));
  const auto fence = [&] {
    return LockSession(*service_, 30, [] {}).try_lock("lock", "").value_or(Guard{}).created;
  };
  const Revision before = fence();
  restart();
  auto files = service_->list("tables/").files;
  EXPECT_EQ(files.size(), 1U);
  EXPECT_EQ(files["tables/t"].contents, bytes);
  EXPECT_GT(fence(), before);
}

INSTANTIATE_TEST_SUITE_P(Both, Locks, testing::Values("embedded", "etcd"),
                         [](const auto& kind) { return kind.param; });

}  // namespace
}  // namespace mr::detail::locks
