#include <gtest/gtest.h>

#include <csignal>

#include "launcher/policy.hpp"

namespace mrapp {
namespace {

using Kind = LaunchPolicy::Verdict::Kind;

class Launcher : public testing::Test {
 protected:
  void start(const LaunchRules& rules, std::optional<TimeLimit> limit = {}) {
    policy_ = LaunchPolicy(rules);
    limit_ = limit;
    nodes_ = rules.nodes;
    begin();
  }
  void begin() {
    label_ = "try " + std::to_string(policy_.tries());
    seen_.events = {};
    policy_.begin_try(label_, seen_.now, limit_);
  }
  void job_is(const std::string& state, std::uint64_t tasks = 0) {
    seen_.job = {state, label_, tasks > 0, tasks};
  }

  // The first signal that it sends within so many seconds, or 0.
  int pass(int seconds) {
    for (int step = 0; step < 4 * seconds; ++step) {
      seen_.now += 0.25;
      const auto order = policy_.watch(seen_);
      said_ += order.message;
      if (order.signal != 0) return order.signal;
    }
    return 0;
  }

  // The launcher exits with the job unfinished. Begins the next try, if there is one.
  LaunchPolicy::Verdict exit_with(int status) {
    EXPECT_FALSE(policy_.end_try(status, seen_));
    auto verdict = policy_.judge(seen_);
    if (verdict.kind == Kind::launch_again) verdict = policy_.judge_nodes(nodes_, seen_);
    if (verdict.kind == Kind::launch_again) begin();
    return verdict;
  }

  static constexpr TimeLimit hour{0, 3600};
  const LaunchRules plain_{.has_out = true};
  const LaunchRules slurm_{.has_out = true, .in_slurm = true, .nodes = 3};
  LaunchPolicy policy_{{}};
  std::optional<TimeLimit> limit_;
  std::size_t nodes_ = 0;
  Observation seen_;
  std::string label_;
  std::string said_;
};

TEST_F(Launcher, JudgesByOutAndNotByTheExitStatus) {
  start(plain_);
  job_is("killed", 1);
  EXPECT_EQ(exit_with(0).kind, Kind::launch_again);
  job_is("done", 2);
  EXPECT_TRUE(policy_.end_try(137, seen_));
}

TEST_F(Launcher, DoesNotTakeAnEarlierSuccessForItsOwn) {
  seen_.job = {"done", "another", true, 5};
  start(plain_);
  EXPECT_EQ(exit_with(2).status, 2);
}

TEST_F(Launcher, LeavesARunningJobAloneAndEndsALauncherThatOutlivesIt) {
  start(plain_);
  job_is("running", 1);
  EXPECT_EQ(pass(1000), 0);
  job_is("done", 2);
  EXPECT_EQ(pass(9), 0);
  EXPECT_EQ(pass(8), SIGTERM);
  EXPECT_EQ(said_, "the job has ended, but mpirun has not; ending mpirun");
  EXPECT_EQ(pass(4), 0);
  EXPECT_EQ(pass(2), SIGKILL);
  EXPECT_TRUE(policy_.end_try(137, seen_));
}

TEST_F(Launcher, WaitsOutAStalledFileSystemAndAStoreThatIsBeingRestored) {
  start(plain_);
  job_is("killed");
  EXPECT_EQ(pass(5), 0);
  job_is("running");
  EXPECT_EQ(pass(60), 0);
  job_is("done");
  seen_.store_in_use = true;
  EXPECT_EQ(pass(600), 0);
  seen_.store_in_use = false;
  EXPECT_EQ(pass(20), SIGTERM);
}

TEST_F(Launcher, GivesMpiAShortTimeOnceAndThenTheWholeTimeoutTwice) {
  start(plain_);
  for (const int seconds : {30, 600, 600}) {
    seen_.events = RankEvents::parse("starting\n");
    EXPECT_EQ(pass(seconds), 0);
    EXPECT_EQ(pass(2), SIGTERM);
    const int tries = policy_.tries();
    EXPECT_EQ(exit_with(143).message,
              tries < 3 ? "" : "the ranks do not start; check MPI and the nodes");
  }
}

TEST_F(Launcher, AStopThatEndingAHungLauncherCausedIsADeath) {
  start(slurm_, hour);
  job_is("killed", 1);
  EXPECT_EQ(pass(20), SIGTERM);
  job_is("stopped", 1);
  EXPECT_EQ(exit_with(75).kind, Kind::launch_again);
}

TEST_F(Launcher, MpisAbortIsNoStopThoughItHasTheSameStatus) {
  start(plain_);
  seen_.events = RankEvents::parse("starting\n");
  EXPECT_EQ(exit_with(75).kind, Kind::launch_again);
  seen_.events = RankEvents::parse("starting\njoined\nended 75\n");
  EXPECT_EQ(exit_with(75).status, 75);
}

TEST_F(Launcher, EndsAnMpirunThatHangsAfterRank0HasStopped) {
  start(slurm_, hour);
  job_is("stopped", 1);
  seen_.events = RankEvents::parse("ended 75\nfinalized 12\n");
  seen_.rank0_exited = true;
  EXPECT_EQ(pass(2), SIGTERM);
  EXPECT_EQ(exit_with(1).kind, Kind::requeue);
}

TEST_F(Launcher, PassesOnAStopOnceAndOnlyWhenTheRanksCanTakeIt) {
  start(slurm_, hour);
  seen_.stop_asked = true;
  EXPECT_EQ(pass(20), 0);
  job_is("running");
  EXPECT_EQ(pass(2), SIGUSR1);
  EXPECT_EQ(pass(20), 0);
  job_is("stopped");
  EXPECT_EQ(exit_with(75).kind, Kind::requeue);
}

TEST_F(Launcher, NeverRequeuesACancelledJob) {
  start(slurm_, hour);
  job_is("stopped", 1);
  seen_.cancelled = true;
  EXPECT_EQ(pass(2), 0);
  EXPECT_EQ(pass(2), SIGTERM);
  const auto verdict = exit_with(75);
  EXPECT_TRUE(verdict.kind == Kind::exit && verdict.status == 75 && verdict.resumable);
}

TEST_F(Launcher, RequeuesAtTheTimeLimitOnlyIfTheAllocationGotFurther) {
  for (const std::uint64_t tasks : {7, 8}) {
    seen_ = {};
    LaunchRules rules = slurm_;
    rules.done_at_last_stop = 7;
    start(rules, hour);
    job_is("running", tasks);
    EXPECT_EQ(pass(3599), 0);
    EXPECT_EQ(pass(1), SIGTERM);
    job_is("killed", tasks);
    EXPECT_EQ(exit_with(143).kind, tasks == 8 ? Kind::requeue : Kind::exit);
  }
}

TEST_F(Launcher, BoundsRequeuesAndTries) {
  LaunchRules rules = slurm_;
  rules.requeued = rules.requeues;
  rules.tries = 2;
  start(rules);
  job_is("stopped", 1);
  EXPECT_EQ(exit_with(75).message, "requeued 100 times (--requeues); ");
  start(rules);
  for (const Kind expected : {Kind::launch_again, Kind::exit}) {
    job_is("killed", 1);
    EXPECT_EQ(exit_with(0).kind, expected);
  }
}

TEST_F(Launcher, GivesUpAfterThreeIdleTriesInARowButNotForALostNode) {
  LaunchRules rules = slurm_;
  rules.tries = 100;
  start(rules);
  for (const std::size_t nodes : {3, 3, 2, 2, 2}) {
    nodes_ = nodes;
    job_is("killed");
    EXPECT_EQ(exit_with(0).kind, Kind::launch_again);
  }
  job_is("killed");
  EXPECT_TRUE(exit_with(0).message.starts_with("3 tries in a row"));
}

TEST_F(Launcher, TriesAFailedJobAgainOnlyIfItLostWorkers) {
  start(plain_);
  job_is("failed", 1);
  seen_.job.lost_workers = true;
  EXPECT_EQ(exit_with(1).kind, Kind::launch_again);
  job_is("failed", 1);
  EXPECT_EQ(exit_with(0).status, 1);
}

TEST_F(Launcher, FallsBackToSrunIfMpirunStartsNoRanksTwice) {
  LaunchRules rules = slurm_;
  rules.may_use_srun = true;
  start(rules);
  for (const char* next : {"mpirun", "srun"}) {
    exit_with(1);
    EXPECT_EQ(policy_.launcher(), next);
  }
}

TEST_F(Launcher, ACommandWithNoOutHasTheStatusOfItsRank0) {
  start({});
  seen_.events = RankEvents::parse("starting\njoined\n");
  EXPECT_EQ(pass(1000), 0);
  seen_.events = RankEvents::parse("starting\njoined\nended 1\nleft 2");
  EXPECT_TRUE(seen_.events.left.empty());  // that line is not yet whole
  EXPECT_EQ(exit_with(0).status, 1);
}

}  // namespace
}  // namespace mrapp
