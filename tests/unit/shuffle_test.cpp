#include <map>
#include <numeric>
#include <random>

#include "schedule/shuffle_plan.hpp"
#include "schedule/slow_disk_finder.hpp"
#include "shuffle/fetch_buffer.hpp"
#include "shuffle/message_packer.hpp"
#include "sort/collect/pair_collector.hpp"
#include "sort/merge/merge_passes.hpp"
#include "support/files.hpp"
#include "support/property.hpp"

namespace mr::detail {
namespace {

TEST(Topology, EveryColumnHasAWorkerOfEverySite) {
  test::check([] {
    const auto nodes = *rc::gen::nonEmpty(
        rc::gen::container<std::vector<std::uint64_t>>(rc::gen::inRange<std::uint64_t>(0, 4)));
    const Topology topology(nodes);
    std::size_t members = 0;
    for (const auto& column : topology.columns) {
      std::set<std::uint32_t> sites;
      for (const WorkerId worker : column) sites.insert(topology.site_of[worker]);
      RC_ASSERT(sites.size() == topology.sites.size());
      members += column.size();
    }
    RC_ASSERT(members == nodes.size());
    for (const auto& site : topology.sites) RC_ASSERT(nodes[site.front()] == nodes[site.back()]);
  });
}

TEST(ShufflePlan, ALossTakesOnlyTheColumnsThatItTouchesOffTheirCollectiveCalls) {
  const std::vector<std::uint64_t> nodes{7, 7, 7, 8, 8, 8};
  ShufflePlan plan(Topology(nodes), true);
  plan.begin_epoch({true, true}, [](WorkerId) { return true; });
  EXPECT_TRUE(plan.is_collective());
  EXPECT_EQ(plan.columns().at(1).sources, (std::vector<WorkerId>{1, 4}));

  plan.break_column_of(4);
  plan.begin_epoch({true, true}, [](WorkerId worker) { return worker != 4; });
  EXPECT_EQ(plan.columns().at(1).sources, (std::vector<WorkerId>{1, 3}));
  EXPECT_FALSE(plan.columns().at(0).collective);
  EXPECT_FALSE(plan.columns().at(1).collective);
  EXPECT_TRUE(plan.columns().at(2).collective);
}

TEST(ShuffleFlow, GrantsNoMoreThanItHasRoomForAndOneForEachPeerInARound) {
  ShuffleFlow flow(2);
  for (const WorkerId peer : {5U, 5U, 6U, 7U}) flow.on_offer(peer, 100);
  const auto first = flow.take_grants();
  ASSERT_EQ(first.size(), 2);
  EXPECT_EQ(first[1].peer, 6);
  EXPECT_NE(first[0].slot, first[1].slot);
  EXPECT_FALSE(flow.has_news());
  flow.unpacked(first[1].slot);
  const auto second = flow.take_grants();
  ASSERT_EQ(second.size(), 1);
  EXPECT_EQ(second[0].peer, 5);
  EXPECT_EQ(second[0].slot, first[1].slot);
}

TEST(RequestQueue, ServesNeighboursTogetherFromItsOwnPlaceAndStarvesNone) {
  RequestQueue queue(0.5);
  for (const std::uint32_t first : {30U, 10U, 40U, 20U}) queue.push({first, {1, first, 1}});
  EXPECT_EQ(queue.pop().value().from, 30);
  queue.push({35, {1, 35, 1}});
  queue.cancel(10, 1);
  for (const WorkerId expected : {40U, 20U, 35U}) EXPECT_EQ(queue.pop().value().from, expected);
  EXPECT_FALSE(queue.pop());
}

TEST(SlowDiskFinder, BlamesOnlyADiskThatIsBothBusyAndSlow) {
  const auto finds = [](std::uint64_t bytes, double seconds, double seconds_of_others) {
    SlowDiskFinder finder;
    for (const std::uint32_t site : {0U, 1U})
      EXPECT_FALSE(finder.note(site, 1000, seconds_of_others, 10));
    return finder.note(2, bytes, seconds, 10).has_value();
  };
  EXPECT_TRUE(finds(1000, 10, 1));
  EXPECT_FALSE(finds(10'000, 10, 1));  // it has more to serve
  EXPECT_FALSE(finds(1000, 3, 0.1));   // the job waits for something else
  EXPECT_FALSE(finds(100, 10, 9));     // all are busy
}

// One site, whose worker 0 packs for itself and for others, with the least memory.
class PackedShuffle : public testing::Test {
 protected:
  using Groups = std::map<std::string, std::vector<std::string>>;
  static constexpr std::uint32_t partitions = 6;

  PackedShuffle() { space_.scratch = directory_ / "scratch"; }

  void run_maps(std::uint32_t maps, std::size_t pairs, std::size_t value_size) {
    SpillFile file(space_, "maps");
    PairCollector collector(budget_);
    for (std::uint32_t map = 0; map < maps; ++map) {
      collector.open({.partitions = partitions, .probe = &probe_}, file);
      for (std::size_t index = 0; index < pairs; ++index) {
        const std::string key = std::to_string(random_() % 50);
        const std::string value = std::to_string(random_()).append(value_size, 'v');
        collector.add<true, true>(key, value);
        expected_[key].push_back(value);
      }
      const Location output = collector.seal();
      file.keep_to(output.offset + output.size);
      site_->outputs.push_back({map, 0, map + 1, output.offset, output.size, output.checksum});
    }
    site_->files = {file.path()};
  }

  // Workers 0 to 2 each fetch two partitions. Messages are delivered in a random order of reducers.
  Groups shuffle() {
    std::map<WorkerId, std::deque<ShuffleFlow::Message>> packed;
    MessagePacker packer(0, site_, budget_, 1,
                         {[&](auto message) { packed[message.peer].push_back(message); },
                          [&](auto loss) { lost_ = std::move(loss.lost); }});
    std::deque<FetchBuffer> buffers;
    for (WorkerId worker = 0; worker < 3; ++worker) {
      const FetchRequest request{1, 2 * worker, 2};
      const auto pool =
          std::make_shared<PagePool>(budget_.partitions(), 2 * small_segment(budget_));
      buffers.emplace_back(FetchBuffer::Setup{budget_, &spaces_.at(worker), pool, site_,
                                              static_cast<std::uint32_t>(site_->outputs.size()), 1},
                           request);
      spaces_.at(worker).scratch = directory_ / std::to_string(worker);
      packer.request(worker, request);
    }
    for (int complete = 0; complete < 3;) {
      packer.work();
      auto& queue = packed[static_cast<WorkerId>(random_() % 3)];
      if (queue.empty()) continue;
      const ShuffleFlow::Message message = queue.front();
      queue.pop_front();
      const char* bytes =
          packer.memory().data() + message.slot * MessageSlots(budget_.messages(), 1).size;
      complete += buffers[message.peer].add(0, {bytes, message.size}) ? 1 : 0;
      packer.release(message);
    }
    Groups groups;
    for (std::uint32_t partition = 0; partition < partitions; ++partition)
      reduce(buffers[partition / 2].take_segments(partition), groups);
    return groups;
  }

  void reduce(const std::vector<Segment>& segments, Groups& groups) {
    most_segments_ = std::max(most_segments_, segments.size());
    MergeBuffers buffers;
    const MergeInput input(segments, budget_, buffers, space_, "merge", probe_);
    for (Merger merger(input.segments(), budget_, buffers, probe_); merger.next_key();) {
      auto& values = groups[std::string(merger.current().key())];
      do {
        values.emplace_back(merger.current().value());
      } while (merger.next_value());
    }
  }

  test::TemporaryDirectory directory_;
  SpillSpace space_;
  std::array<SpillSpace, 3> spaces_;
  Budget budget_;
  Probe probe_;
  std::mt19937 random_{1};
  std::shared_ptr<SiteOutputs> site_ = std::make_shared<SiteOutputs>();
  Groups expected_;
  std::vector<Origin> lost_;
  std::size_t most_segments_ = 0;
};

TEST_F(PackedShuffle, ManySmallSegmentsAreMergedOnArrivalAndKeepTheOrderOfTheirMaps) {
  run_maps(3000, 20, 5);
  EXPECT_EQ(shuffle(), expected_);
  EXPECT_LT(most_segments_ * segment_overhead, budget_.merge());
}

TEST_F(PackedShuffle, SegmentsLargerThanAMessageOrTheMemoryArriveWhole) {
  run_maps(3, 400, 5000);
  EXPECT_EQ(shuffle(), expected_);
}

TEST_F(PackedShuffle, ADamagedIndexIsReportedWithAllOthersAndNoFetchPassesForWhole) {
  run_maps(10, 20, 5);
  std::string bytes = read_file(site_->files[0]);
  for (const std::size_t map : {3U, 8U})
    bytes[site_->outputs[map].offset + site_->outputs[map].size - 20] ^= 1;
  test::write_file(site_->files[0], bytes);
  EXPECT_THROW(shuffle(), LostData);
  ASSERT_EQ(lost_.size(), 2);
  EXPECT_EQ(lost_[1].task, 8);
}

TEST(OutputIndex, KnowsTheGapAroundAPartitionThatItLacks) {
  const test::TemporaryDirectory directory;
  const SpillSpace space{.scratch = directory / "scratch"};
  SpillFile file(space, "map");
  IndexWriter writer(MiB);
  writer.open(file);
  for (std::uint32_t index = 1; index <= 200; ++index) writer.add({10 * index, 0, index, 1});
  const Location location = writer.seal();
  ReadCache cache;
  const OutputIndex index({}, location, cache);
  for (std::uint32_t tens = 0; tens <= 200; ++tens) {
    const auto gap = index.gap_around(10 * tens + 5);
    EXPECT_EQ(gap.first, tens == 0 ? 0 : 10 * tens + 1);
    EXPECT_EQ(gap.end, tens == 200 ? UINT32_MAX : 10 * tens + 10);
  }
}

TEST(OutputIndex, FindsAnyRangeOfPartitionsInAnIndexOfManyPages) {
  const test::TemporaryDirectory directory;
  const SpillSpace space{.scratch = directory / "scratch"};
  for (const std::uint32_t partitions : {1U, 64U, 65U, 16'000U, 40'000U}) {
    SpillFile file(space, "map");
    IndexWriter writer(24 * KiB);  // the larger ones are sorted on scratch
    writer.open(file);
    for (std::uint32_t index = 0; index < 2 * partitions; ++index)
      writer.add({index % partitions, 0, index, 1});
    EXPECT_EQ(exists(file.path() + "-index"), partitions > 1000);
    const Location location = writer.seal();
    EXPECT_LE(writer.memory_used(), 24 * KiB);
    EXPECT_FALSE(exists(file.path() + "-index"));
    ReadCache cache;
    const OutputIndex index({}, location, cache);
    for (std::uint32_t first = 0; first < partitions; first += 31) {
      const auto found = index.find(first, first + 3);
      ASSERT_EQ(found.size(), 2 * std::min(3U, partitions - first));
      EXPECT_EQ(found[1].offset, first + partitions);
      EXPECT_EQ(found[1].run, 1);
    }
  }
}

}  // namespace
}  // namespace mr::detail
