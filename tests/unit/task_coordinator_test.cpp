#include "master/task_coordinator.hpp"
#include "base/buffer.hpp"

#include <gtest/gtest.h>

namespace mr::detail {
namespace {

// Two maps and a reduce, on two workers of two nodes. The test plays the workers.
class TaskCoordinatorTest : public ::testing::Test {
 protected:
  void start() {
    workers.greet(0, {.node = "a"});
    workers.greet(1, {.node = "b"});
    coordinator.emplace(job, options, workload_of(job, options, GiB, {}, results, workers), results,
                        workers, console, history);
  }
  // What the coordinator sends next, of this kind.
  template <class Kind>
  std::map<WorkerId, Kind> next() {
    coordinator->advance();
    std::map<WorkerId, Kind> found;
    for (auto& [worker, message] : std::exchange(sent, {})) {
      if (auto* each = std::get_if<Kind>(&message)) found[worker] = *each;
    }
    return found;
  }
  void finish_map(WorkerId worker, const TaskOrder& order) {
    coordinator->handle(worker, TaskResult{.attempt = order.attempt,
                                           .counters = {{"maps", 1}},
                                           .output = {"/scratch/map", 0, 100, 5, order.attempt}});
  }
  void finish_maps() {
    for (const auto& [worker, order] : next<TaskOrder>()) finish_map(worker, order);
  }
  void lose(WorkerId worker) {
    workers[worker].state = WorkerRegistry::State::lost;
    coordinator->lose(worker);
  }
  JobReport report() const {
    JobReport described;
    coordinator->describe(described);
    return described;
  }

  const JobRecord job{.inputs = {{"input", 20}},
                      .pieces = {{0, 0, 0, 10}, {1, 0, 10, 10}},
                      .maps = 2,
                      .reduces = 1};
  Options options{.attempts = 2};
  std::vector<std::pair<WorkerId, ToWorker>> sent;
  WorkerRegistry workers{2, [this](std::span<const WorkerId> to, const ToWorker& message) {
                           for (const WorkerId worker : to) sent.emplace_back(worker, message);
                         }};
  TaskResults results{job, {}, {}, "/out"};
  Console console{"test", true};
  History history;
  std::optional<TaskCoordinator> coordinator;
};

TEST_F(TaskCoordinatorTest, RunsTheMapsAndThenFetchesAndReduces) {
  start();
  const auto orders = next<TaskOrder>();
  EXPECT_EQ(orders.at(1).pieces.at(0).piece.offset, 10);
  for (const auto& [worker, order] : orders) finish_map(worker, order);

  coordinator->advance();
  const auto all = sent;
  EXPECT_EQ(next<SiteOutputs>().at(1).outputs.at(0).task, 1);
  sent = all;
  const ColumnPlan plan = next<ColumnPlan>().at(1);
  EXPECT_TRUE(plan.collective);
  EXPECT_EQ(plan.sources, (std::vector<WorkerId>{0, 1}));
  sent = all;
  const AttemptId reduce = next<message::Reduces>().at(0).reduces.attempt;
  coordinator->handle(0, message::Fetched{reduce, {200}});
  EXPECT_FALSE(coordinator->scheduler().finished());
  coordinator->handle(0, TaskResult{.attempt = reduce});
  EXPECT_TRUE(coordinator->scheduler().finished());
  EXPECT_EQ(report().shuffle_bytes, 200);
  EXPECT_EQ(report().counters.at("maps"), 2);
}

TEST_F(TaskCoordinatorTest, ALostWorkersMapIsLookedForAndThenRunAgainWithoutCountingTwice) {
  start();
  finish_maps();
  lose(1);
  const TaskOrder adoption = next<TaskOrder>().at(0);
  EXPECT_EQ(adoption.task, 1);
  EXPECT_FALSE(adoption.adopt.empty());
  coordinator->handle(0, TaskFailure{adoption.attempt, Cause::not_found});

  const TaskOrder rerun = next<TaskOrder>().at(0);
  EXPECT_EQ(rerun.pieces.size(), 1);
  finish_map(0, rerun);
  EXPECT_FALSE(next<ColumnPlan>().at(0).collective);
  EXPECT_EQ(report().counters.at("maps"), 2);
}

TEST_F(TaskCoordinatorTest, AResultFromAWorkerThatWasLostIsIgnored) {
  start();
  const auto orders = next<TaskOrder>();
  lose(1);
  finish_map(1, orders.at(1));
  EXPECT_EQ(report().maps.done, 0);
  EXPECT_FALSE(report().counters.contains("maps"));
}

TEST_F(TaskCoordinatorTest, FailsWithTheLastCauseOnceTheAttemptsAreUsed) {
  start();
  const auto orders = next<TaskOrder>();
  finish_map(1, orders.at(1));
  coordinator->handle(0, TaskFailure{orders.at(0).attempt, Cause::task, "first"});
  const TaskOrder retry = next<TaskOrder>().at(1);
  EXPECT_TRUE(retry.failed_before);
  EXPECT_FALSE(coordinator->failure());
  coordinator->handle(1, TaskFailure{retry.attempt, Cause::task, "second"});
  coordinator->advance();
  EXPECT_EQ(coordinator->failure(), "map task 0 failed 2 times: second");
}

TEST_F(TaskCoordinatorTest, FailsWhenEveryWorkerIsLost) {
  start();
  lose(0);
  lose(1);
  coordinator->advance();
  EXPECT_EQ(coordinator->failure(), lost_workers_message);
}

TEST_F(TaskCoordinatorTest, AShuffleThatStandsStillGoesOnPointToPoint) {
  start();
  finish_maps();
  next<ColumnPlan>();
  coordinator->set_time(options.worker_timeout, 0, 0);
  coordinator->handle(1, message::Progress{.shuffle_moved = true});
  coordinator->set_time(2 * options.worker_timeout, 0, 0);
  EXPECT_EQ(next<ColumnPlan>().size(), 0);
  coordinator->set_time(3 * options.worker_timeout, 0, 0);
  EXPECT_FALSE(next<ColumnPlan>().at(0).collective);
}

TEST_F(TaskCoordinatorTest, ASaveGoesToEachHolderAndDoesNotWaitForALostOne) {
  start();
  finish_maps();
  coordinator->start_save();
  const auto saves = next<message::Save>();
  EXPECT_EQ(saves.at(0).outputs.at(0).first, 0);
  EXPECT_EQ(saves.at(1).outputs.at(0).first, 1);
  coordinator->handle(0, message::Saved{{{0, {"/out/_checkpoint/maps.pack", 0, 100, 5}}}, true});
  EXPECT_TRUE(coordinator->saves().saving());
  lose(1);
  EXPECT_FALSE(coordinator->saves().saving());
  EXPECT_EQ(results.unsaved_bytes(), 100);
}

}  // namespace
}  // namespace mr::detail
