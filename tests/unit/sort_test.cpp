#include <map>

#include "sort/collect/pair_collector.hpp"
#include "sort/merge/merge_passes.hpp"
#include "support/files.hpp"
#include "support/property.hpp"

namespace mr::detail {
namespace {

using Grouped = std::vector<std::pair<std::string, std::vector<std::string>>>;

class ExternalSort : public testing::Test {
 protected:
  ExternalSort() {
    space_.scratch = directory_ / "scratch";
    space_.overflow = directory_ / "overflow";
  }

  void map_task(const std::vector<std::pair<std::string, std::string>>& pairs) {
    const auto task = static_cast<std::uint32_t>(outputs_.size());
    SpillFile file(space_, "map-" + std::to_string(task));
    collector_.open({.probe = &probe_}, file);
    for (const auto& [key, value] : pairs) collector_.add<true, true>(key, value);
    outputs_.push_back(collector_.seal());
    file.keep_to(outputs_.back().size);
  }

  Grouped reduce() {
    std::vector<Segment> segments;
    ReadCache cache;
    for (std::uint32_t task = 0; task < outputs_.size(); ++task)
      std::ranges::move(OutputIndex({task, 1}, outputs_[task], cache).segments_of(0),
                        std::back_inserter(segments));
    std::reverse(segments.begin(), segments.end());
    const MergeInput input(segments, budget_, buffers_, space_, "merge", probe_);
    Merger merger(input.segments(), budget_, buffers_, probe_);
    Grouped groups;
    while (merger.next_key()) {
      auto& values = groups.emplace_back(merger.current().key(), 0).second;
      do {
        values.emplace_back(merger.current().value());
      } while (merger.next_value());
    }
    return groups;
  }

  test::TemporaryDirectory directory_;
  Budget budget_;
  SpillSpace space_;
  Probe probe_;
  PairCollector collector_{budget_};
  MergeBuffers buffers_;
  std::deque<Location> outputs_;
};

TEST_F(ExternalSort, IsAStableSortOfAnyKeys) {
  test::check(
      [&] {
        outputs_.clear();
        const std::string prefix(*rc::gen::element(0, 3, 11, 12, 40, 5000), 'p');
        const auto suffix = rc::gen::scale(0.2, test::text_of(std::string("\0\0\0\0\1\xff", 6)));
        std::map<std::string, std::vector<std::string>> expected;
        int serial = 0;
        for (int task = *rc::gen::inRange(0, 90); task > 0; --task) {
          std::vector<std::pair<std::string, std::string>> pairs;
          for (const auto& rest :
               *rc::gen::scale(0.5, rc::gen::container<std::vector<std::string>>(suffix))) {
            pairs.emplace_back(prefix + rest, std::to_string(++serial));
            expected[pairs.back().first].push_back(pairs.back().second);
          }
          map_task(pairs);
        }
        RC_ASSERT(reduce() == Grouped(expected.begin(), expected.end()));
      },
      100);
}

TEST_F(ExternalSort, NoFlippedByteGoesUnnoticed) {
  map_task({{"apple", "1"}, {"apply", "2"}, {"apple", "3"}});
  const Location location = outputs_[0];
  const std::string whole = read_file(location.path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 4;
    test::write_file(location.path, damaged);
    ReadCache cache;
    EXPECT_THROW(OutputIndex({}, location, cache).verify(probe_), LostData) << at;
  }
}

TEST_F(ExternalSort, SpillsOverflowWhenScratchIsFull) {
  space_.scratch_quota = 20'000;
  const std::string large(30'000, 'v');
  map_task({{"a", "small"}});
  map_task({{"a", "first"}, {"b", large}});
  EXPECT_TRUE(outputs_[0].path.starts_with(space_.scratch));
  EXPECT_TRUE(outputs_[1].path.starts_with(space_.overflow));
  EXPECT_EQ(reduce(), (Grouped{{"a", {"small", "first"}}, {"b", {large}}}));
}

TEST(RangePartition, CountsTheBoundariesAtOrBelow) {
  test::check(
      [] {
        const std::string prefix(*rc::gen::element(0, 1, 9), 'p');
        const auto any = rc::gen::construct<Boundary>(
            rc::gen::map(rc::gen::scale(0.15, test::text_of(std::string("\0\xff\xffp", 4))),
                         [&](const std::string& rest) { return prefix + rest; }),
            rc::gen::inRange<std::uint64_t>(0, 3));
        const auto boundaries = choose_boundaries(*rc::gen::container<std::vector<Boundary>>(any),
                                                  *rc::gen::inRange(1U, 20U));
        Boundary pair = *any;
        pair.key.erase(0, *rc::gen::element(0, 0, 1));
        const std::string padded = pair.key + std::string(read_slack, 'x');
        RC_ASSERT(std::is_sorted(boundaries.begin(), boundaries.end()));
        RC_ASSERT(
            RangePartition(boundaries).find({padded.data(), pair.key.size()}, pair.position) ==
            std::upper_bound(boundaries.begin(), boundaries.end(), pair) - boundaries.begin());
      },
      2000);
}

}  // namespace
}  // namespace mr::detail
