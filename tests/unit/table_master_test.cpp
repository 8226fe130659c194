#include <gtest/gtest.h>

#include "table/master/administration.hpp"
#include "table/master/assignments.hpp"

namespace mr::detail::tables {
namespace {

class TabletAssignments : public testing::Test {
 protected:
  TabletAssignments() {
    catalog_.apply(
        plan_operation(catalog_, {of_master::Create{{{"f"}}, 1000, {"b", "c", "d"}}, "t"}, 0, 0)
            .edit);
  }

  void set_servers(const std::map<ServerId, Rank>& alive) {
    assignments_.set_servers(alive);
    assignments_.plan();
  }
  // One digit for each tablet.
  std::string owners() const {
    std::string text;
    for (const auto& [key, tablet] : catalog_.tablets)
      text += catalog_.owners.contains(key) ? std::to_string(catalog_.owners.at(key)) : "-";
    return text;
  }

  Catalog catalog_;
  Assignments assignments_{catalog_, [this](Edit edit) { catalog_.apply(std::move(edit)); }};
};

TEST_F(TabletAssignments, ANewServerGetsTabletsOnlyOnceTheOldOneHasReleasedThem) {
  set_servers({{1, 1}});
  set_servers({{1, 1}, {2, 2}});
  EXPECT_EQ(owners(), "1111");
  assignments_.commit({.server = 1, .number = 1, .released = assignments_.orders({1}).release});
  assignments_.plan();
  EXPECT_EQ(owners(), "1122");
  EXPECT_EQ(assignments_.orders({2}).load.size(), 2U);
}

TEST_F(TabletAssignments, ADeadServersTabletsWaitForItsLogsAndItsLateCommitFails) {
  set_servers({{1, 1}, {2, 2}});
  assignments_.commit({.server = 1, .number = 1, .new_log = "log"});
  assignments_.commit({.server = 1, .number = 1, .new_log = "log"});
  set_servers({{2, 2}});
  EXPECT_EQ(owners(), "1212");
  EXPECT_THROW(assignments_.commit({.server = 1, .number = 2, .new_log = "another"}), ServiceError);
  const of_master::Recovery recovery = assignments_.orders({2}).recoveries.at(0);
  EXPECT_EQ(recovery.logs, std::vector<std::string>{"log"});
  assignments_.commit({.server = 2, .number = 1, .tablets = recovery.tablets, .recovered = 1});
  assignments_.plan();
  EXPECT_EQ(owners(), "2222");

  TabletState stale = recovery.tablets[0];
  stale.last_time = 7;
  assignments_.commit({.server = 2, .number = 2, .tablets = {stale}, .recovered = 1});
  EXPECT_EQ(catalog_.tablets.at(stale.key()).last_time, 0);
}

}  // namespace
}  // namespace mr::detail::tables
