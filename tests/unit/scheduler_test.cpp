#include "base/buffer.hpp"
#include "schedule/save_policy.hpp"
#include "simulation/cluster.hpp"
#include "support/property.hpp"

namespace mr::detail {
namespace {

template <class Kind>
std::vector<Kind> commands(Scheduler& scheduler) {
  std::vector<Kind> found;
  for (const Command& command : scheduler.advance()) {
    if (const auto* each = std::get_if<Kind>(&command)) found.push_back(*each);
  }
  return found;
}

Scheduler with_workers(std::uint32_t workers, std::size_t maps) {
  Scheduler scheduler({.map_bytes = std::vector<std::uint64_t>(maps, 1), .workers = workers});
  for (WorkerId id = 0; id < workers; ++id) scheduler.join(id, 0);
  return scheduler;
}

TEST(Scheduler, RetriesOnAnotherWorkerAndGivesUpAfterFourAttempts) {
  Scheduler scheduler = with_workers(2, 1);
  for (WorkerId attempt = 0; attempt < 4; ++attempt) {
    EXPECT_FALSE(scheduler.given_up());
    const auto run = commands<command::RunMap>(scheduler).at(0);
    EXPECT_EQ(run.worker, attempt % 2);
    scheduler.fail(run.attempt, Cause::task);
  }
  EXPECT_TRUE(scheduler.given_up());
}

TEST(Scheduler, TheFirstAttemptToFinishWinsAndTheOtherIsCancelled) {
  Scheduler scheduler = with_workers(2, 2);
  const auto first = commands<command::RunMap>(scheduler);
  scheduler.set_time(1);
  EXPECT_TRUE(scheduler.finish(first.at(0).attempt, 0));
  EXPECT_TRUE(scheduler.advance().empty());
  scheduler.set_time(3);
  const auto backup = commands<command::RunMap>(scheduler).at(0);
  EXPECT_EQ(backup.task, first.at(1).task);
  EXPECT_TRUE(scheduler.finish(backup.attempt, 0));
  EXPECT_EQ(commands<command::Cancel>(scheduler).at(0).attempt, first[1].attempt);
  EXPECT_FALSE(scheduler.finish(first[1].attempt, 0));
}

TEST(Scheduler, ARetryDoesNotWaitForAWorkerThatIsStuck) {
  Scheduler scheduler = with_workers(2, 2);
  const auto failed = commands<command::RunMap>(scheduler).at(1);
  scheduler.fail(failed.attempt, Cause::task);
  EXPECT_TRUE(scheduler.advance().empty());
  scheduler.set_time(10);
  const auto retry = commands<command::RunMap>(scheduler).at(0);
  EXPECT_EQ(std::pair(retry.worker, retry.task), std::pair(failed.worker, failed.task));
}

TEST(Scheduler, IgnoresTheResultOfAWorkerThatWasTakenForDead) {
  Scheduler scheduler = with_workers(2, 1);
  const auto run = commands<command::RunMap>(scheduler).at(0);
  scheduler.lose(run.worker);
  scheduler.join(run.worker, 0);
  EXPECT_FALSE(scheduler.finish(run.attempt, 0));
  EXPECT_FALSE(scheduler.finished());
}

// Its tasks take about a second.
test::Hardware slow_cores(std::uint32_t nodes, std::uint32_t ranks_per_node) {
  return {.nodes = nodes,
          .ranks_per_node = ranks_per_node,
          .memory = 8 * MiB,
          .map_rate = 1e6,
          .merge_rate = 1e6};
}

TEST(Simulation, EveryJobFinishesByTheRules) {
  test::check(
      [](std::uint64_t seed, bool backups, bool returns) {
        const auto between = [](std::uint32_t least, std::uint32_t most) {
          return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
        };
        const test::Hardware hardware = slow_cores(between(1, 5), between(2, 4));
        const std::uint32_t maps = between(1, 40);
        test::simulate({.hardware = hardware,
                        .input = 1e6 * maps,
                        .keys = static_cast<test::Keys>(between(0, 2)),
                        .maps = maps,
                        .reduces = between(0, 20),
                        .backups = backups,
                        .seed = seed,
                        .slow_workers = between(0, hardware.nodes),
                        .killed = between(0, hardware.nodes - 1),
                        .kill_at = between(0, 100) / 100.0,
                        .worker_timeout = 3,
                        .back_after = returns ? 4.0 : -1.0,
                        .failure_chance = between(0, 2) / 10.0});
      },
      1000);
}

TEST(Simulation, ATenthOfTheNodesKilledCostsLittleAndBackupsHideStragglers) {
  test::ClusterModel model{.hardware = slow_cores(20, 10),
                           .input = 1e11,
                           .output_share = 0.001,
                           .maps = 20'000,
                           .reduces = 500};
  model.hardware.merge_rate = 2e3;
  const double undisturbed = simulate(model).seconds;
  model.killed = 2;
  model.kill_at = 0.325;
  EXPECT_LT(simulate(model).seconds, undisturbed * 1.1);
  model.killed = 0;
  model.slow_workers = 2;
  const double with_backups = simulate(model).seconds;
  model.backups = false;
  EXPECT_GT(simulate(model).seconds, with_backups * 1.4);
}

TEST(Simulation, ASortUsesMostOfItsDisksWhateverTheKeysAndNotIfMemoryIsShort) {
  test::ClusterModel model{.hardware = {.nodes = 10, .ranks_per_node = 8, .disk = 0.5e9},
                           .input = 2e11};
  for (const test::Keys keys : {test::Keys::random, test::Keys::sorted, test::Keys::skewed}) {
    model.keys = keys;
    const auto result = simulate(model);
    EXPECT_GT(model.least_seconds() / result.seconds, 0.8);
    EXPECT_GT(result.seconds, model.least_seconds());
  }
  model.hardware.memory = 64 * MiB;
  EXPECT_LT(model.least_seconds() / simulate(model).seconds, 0.6);
}

TEST(SavePolicy, CopiesOnlyWhatIsCheaperToCopyThanToRedo) {
  constexpr std::uint64_t input = 1'000'000'000'000;
  SavePolicy policy(180, 0);
  policy.map_finished(200, input);
  EXPECT_TRUE(policy.wants_save(200, input / 10));
  EXPECT_FALSE(policy.wants_save(200, input));
  // Where the maps are slow and the copy is known to be quick, even that is worth it.
  policy.save_started(200);
  policy.saved(202, input / 10);
  policy.save_ended(202);
  policy.map_finished(400, input);
  EXPECT_TRUE(policy.wants_save(400, input));
}

TEST(SavePolicy, StopsEarlyEnoughForTheBytesLeftAtTheMeasuredRate) {
  SavePolicy policy(0, 1000);
  EXPECT_FALSE(policy.wants_save(100, 1'000'000'000));
  EXPECT_TRUE(policy.wants_save(800, 1'000'000'000));
  policy.save_started(800);
  policy.saved(810, 10'000'000);
  policy.save_ended(810);
  EXPECT_FALSE(policy.wants_stop(900, 40'000'000));
  EXPECT_TRUE(policy.wants_stop(900, 60'000'000));
}

TEST(SavePolicy, TakesNoRateFromTheFirstWorkerToReport) {
  constexpr std::uint64_t each = 2ULL << 30U;
  SavePolicy policy(180, 3600);
  policy.save_started(180);
  policy.saved(181, 64ULL << 20U);
  EXPECT_FALSE(policy.wants_stop(181, 128 * each));
  policy.saved(212, 128 * each);
  policy.save_ended(212);
  EXPECT_FALSE(policy.wants_stop(3500, 128 * each));
  EXPECT_TRUE(policy.wants_stop(3540, 128 * each));
}

TEST(SavePolicy, TakesNoRateFromATinyCopy) {
  SavePolicy policy(10, 3600);
  policy.save_started(10);
  policy.saved(10.02, 50);
  policy.save_ended(10.02);
  EXPECT_FALSE(policy.wants_stop(3570, 100'000'000));
}

TEST(SavePolicy, CopiesInTheBackgroundInsteadOfStoppingVeryEarly) {
  SavePolicy policy(0, 3600);
  policy.save_started(10);
  policy.saved(15, 50);
  policy.save_ended(15);
  EXPECT_TRUE(policy.wants_save(40, 100'000'000));
  EXPECT_FALSE(policy.wants_stop(3200, 100'000'000));
  EXPECT_TRUE(policy.wants_stop(3230, 100'000'000));
}

}  // namespace
}  // namespace mr::detail
