#include "master/task_results.hpp"

#include <gtest/gtest.h>

#include "base/errors.hpp"

namespace mr::detail {
namespace {

// Two maps of one file, and one reduce.
class TaskResultsTest : public ::testing::Test {
 protected:
  static TaskResult mapped(AttemptId attempt, std::int64_t words = 1, std::uint64_t digest = 77) {
    return {.attempt = attempt,
            .counters = {{"words", words}, {counter::skipped_records, 0}},
            .output = {"/scratch/run-7/" + map_output_name(attempt), 0, 100, 5, attempt},
            .digest = {digest}};
  }
  std::int64_t words() const {
    JobReport report;
    results.describe(report);
    return report.counters.at("words");
  }
  TaskResults restarted(const std::string& output = "/out") {
    return {job, results.take_snapshot(true).state, {}, output};
  }

  const JobRecord job{.inputs = {{"input", 20}},
                      .pieces = {{0, 0, 0, 10}, {1, 0, 10, 10}},
                      .maps = 2,
                      .reduces = 1};
  TaskResults results{job, {}, {}, "/out"};
};

TEST_F(TaskResultsTest, AMapThatIsRunAgainIsCountedOnce) {
  results.accept(0, "a", mapped(1, 5));
  results.accept(1, "a", mapped(2, 7));
  results.accept(0, "b", mapped(3, 5));
  EXPECT_EQ(words(), 12);
  EXPECT_EQ(results.unsaved_bytes(), 200);
  EXPECT_EQ(results.unsaved().at(0).node, "b");
}

TEST_F(TaskResultsTest, AMapThatReadsOtherBytesTheSecondTimeFailsTheJob) {
  results.accept(0, "a", mapped(1, 1, 77));
  EXPECT_THROW(results.accept(0, "a", mapped(2, 1, 78)), Fatal);
}

TEST_F(TaskResultsTest, TheNextLaunchIsOfferedScratchFirstAndThenTheSavedCopy) {
  results.accept(0, "a", mapped(4));
  results.saved(0, {"/out/_checkpoint/maps-x-3.pack", 300, 100, 5});
  EXPECT_EQ(results.unsaved_bytes(), 0);

  const auto adopt = restarted("/moved").order({0, 9, 0}, true).adopt;
  EXPECT_EQ(adopt.at(0).path, "/scratch/run-7/map-4");
  EXPECT_EQ(adopt.at(1).path, "/moved/_checkpoint/maps-x-3.pack");
  EXPECT_EQ(adopt.at(1).offset, 300);
}

TEST_F(TaskResultsTest, AnUnsavedMapIsTiedToItsNode) {
  results.accept(1, "a", mapped(1));
  const auto earlier =
      restarted().earlier_results([](auto& node) { return node == "a" ? 6 : none; });
  EXPECT_EQ(earlier.at(0).kind, EarlierResult::Kind::nothing);
  EXPECT_EQ(earlier.at(1).kind, EarlierResult::Kind::output);
  EXPECT_EQ(earlier.at(1).node, 6);
}

TEST_F(TaskResultsTest, EachFileIsHandedOutOnceToBePublished) {
  results.accept(2, "a", {.attempt = 1, .files = {{2, "part-00000", "staged", 3}}});
  EXPECT_TRUE(results.changed());
  EXPECT_EQ(results.take_snapshot(true).unpublished.size(), 1);
  EXPECT_FALSE(results.changed());
  const auto later = results.take_snapshot(true);
  EXPECT_EQ(later.unpublished.size(), 0);
  EXPECT_EQ(later.state.files.size(), 1);
}

TEST_F(TaskResultsTest, TwoTasksCannotWriteOneSideFile) {
  results.accept(0, "a", {.attempt = 1, .files = {{0, "model", "first", 3}}});
  EXPECT_THROW(results.accept(1, "a", {.attempt = 2, .files = {{1, "model", "second", 3}}}), Fatal);
}

TEST_F(TaskResultsTest, ARecordIsSkippedWhenItFailsTwiceUpToTheLimit) {
  using Blame = TaskResults::Blame;
  EXPECT_EQ(results.blame({0, 0, 8}, 0, 1), Blame::noted);
  EXPECT_TRUE(results.order({0, 1, 0}, false).skip.empty());
  EXPECT_EQ(results.blame({0, 0, 8}, 0, 1), Blame::skipped);
  EXPECT_EQ(restarted().order({0, 1, 0}, false).skip.at(0).position, 8);
  EXPECT_EQ(results.blame({1, 0, 12}, 0, 1), Blame::noted);
  EXPECT_EQ(results.blame({1, 0, 12}, 0, 1), Blame::over_limit);
}

}  // namespace
}  // namespace mr::detail
