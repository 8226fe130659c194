#include <gtest/gtest.h>

#include <random>

#include "master/task_results.hpp"
#include "output/checkpoint_files.hpp"
#include "support/files.hpp"

namespace mr::detail {
namespace {

// A job large enough to write only what has changed.
class PartialCheckpoint : public ::testing::Test {
 protected:
  static constexpr std::uint32_t maps = 20'000;

  PartialCheckpoint() {
    metadata_.claim("token", 1, "job");
    files_.emplace(metadata_);
  }

  void change_some_tasks() {
    for (int count = 0; count < 20; ++count) {
      const auto task = static_cast<TaskId>(random_() % 200);
      ++attempt_;
      results_.accept(
          task, "node" + std::to_string(attempt_ / 50),
          {.attempt = attempt_,
           .counters = {{"n", 1}},
           .output = {"/scratch/" + map_output_name(attempt_), 0, 9, attempt_, attempt_},
           .digest = {task}});
      if (random_() % 3 == 0)
        results_.saved(task, {"/out/_checkpoint/a.pack", attempt_, 9, attempt_});
      if (random_() % 5 == 0) results_.forget_output(task);
    }
  }
  JobState store() {
    files_->store(results_.take_snapshot(false).state);
    TaskResults copy = results_;
    return copy.take_snapshot(true).state;
  }
  // Through TaskResults, which puts the copies in order.
  std::string canonical(const JobState& state) {
    return encode_checkpoint(TaskResults(job_, state, {}, "/out").take_snapshot(true).state);
  }
  std::string loaded() {
    return canonical(load_state(metadata_.checkpoint(), job_.id, notices_).value());
  }
  std::string path_of(std::string_view name) const { return join(metadata_.checkpoint(), name); }

  test::TemporaryDirectory directory_;
  MetadataDirectory metadata_{directory_ / "out"};
  std::optional<StateFiles> files_;
  const JobRecord job_{.id = 5, .maps = maps, .reduces = 1};
  TaskResults results_{job_, {}, {}, "/out"};
  std::vector<std::string> notices_;
  std::mt19937 random_{1};
  AttemptId attempt_ = 0;
};

TEST_F(PartialCheckpoint, AddsUpToTheWholeStateInFewSmallFiles) {
  for (int round = 1; round <= 140; ++round) {
    change_some_tasks();
    const JobState whole = store();
    if (round % 33 != 2) continue;
    EXPECT_EQ(loaded(), canonical(whole)) << round;
  }
  EXPECT_EQ(notices_.size(), 0);
  EXPECT_FALSE(exists(path_of("state-000065-changes.h5")));
  EXPECT_LT(status_of(path_of("state-000140-changes.h5")).size * 4,
            status_of(path_of("state-000131.h5")).size);
}

TEST_F(PartialCheckpoint, DamageFallsBackToTheLastStateBeforeIt) {
  std::vector<JobState> states;
  for (int round = 1; round <= 4; ++round) {
    change_some_tasks();
    states.push_back(store());
  }
  test::write_file(path_of("state-000003-changes.h5"), "damaged");
  EXPECT_EQ(loaded(), canonical(states[1]));
  EXPECT_EQ(notices_.back(), "falling back to state-000002-changes.h5");
}

}  // namespace
}  // namespace mr::detail
