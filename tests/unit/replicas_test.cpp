#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "mr/read_all.hpp"
#include "mr/store.hpp"
#include "store/client/record_frame.hpp"
#include "store/master/replica_manager.hpp"
#include "store/server/disk.hpp"
#include "support/files.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::uint64_t epoch = 9;

// Disks that do at once what they are told.
class Cluster : public ::testing::Test {
 protected:
  void start(const std::vector<std::set<ChunkId>>& held, ChunkId chunks) {
    for (ChunkId id = 1; id <= chunks; ++id) catalog.chunks[id] = {0, 64 * MiB, 3};
    disks = held;
    care.emplace(catalog, disks.size(), epoch);
    for (DiskId disk = 0; disk < disk_count(disks); ++disk) {
      std::vector<ChunkName> names;
      for (const ChunkId id : disks[disk]) names.push_back({id});
      care->report(disk, names);
    }
  }

  void settle() {
    care->set_balancing(true);
    care->survey();
    for (int rounds = 0; rounds == 0 || !care->idle(); ++rounds) {
      ASSERT_LT(rounds, 10'000);
      const ReplicaManager::Orders orders = care->advance();
      for (const auto& [disk, chunks] : orders.removals) {
        for (const ChunkName& chunk : chunks) disks[disk].erase(chunk.id);
        care->removed(chunks);
      }
      for (const ReplicaManager::Copy& copy : orders.copies) {
        ASSERT_TRUE(disks[copy.chunk.disks.at(0)].contains(copy.chunk.id));
        copied.push_back(copy.chunk.id);
        disks[copy.to].insert(copy.chunk.id);
        care->copied(copy, ReplicaManager::Copied::done);
      }
    }
  }

  auto replicas_of(ChunkId id) const {
    return std::ranges::count_if(disks, [&](auto& disk) { return disk.contains(id); });
  }

  Catalog catalog;
  std::optional<ReplicaManager> care;
  std::vector<std::set<ChunkId>> disks;
  std::vector<ChunkId> copied;
};

TEST_F(Cluster, TheMostEndangeredAreCopiedFirst) {
  start({{1, 2, 3, 4, 5}, {1, 2, 3, 5}, {}}, 5);
  settle();
  EXPECT_EQ(copied.at(0), 4U);
  for (ChunkId id = 1; id <= 5; ++id) EXPECT_EQ(replicas_of(id), 3);
}

TEST_F(Cluster, AnyStartEndsWithThreeReplicasOnEvenDisks) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::set<ChunkId>> held(random() % 6 + 3);
    const auto old_disks = random() % held.size() + 1;
    for (ChunkId id = 1; id <= 100; ++id) {
      for (auto copies = random() % 6 + 1; copies > 0; --copies)
        held[random() % old_disks].insert(id);
    }
    start(held, 100);
    settle();
    for (ChunkId id = 1; id <= 100; ++id) ASSERT_EQ(replicas_of(id), 3) << seed;
    const auto [least, most] = std::ranges::minmax(disks, {}, &std::set<ChunkId>::size);
    ASSERT_GE(least.size() * 5, most.size() * 4 - 5) << seed;
  }
}

TEST_F(Cluster, OrphansGoButNotThoseBeingWritten) {
  const ChunkId being_written = epoch << epoch_shift | 1;
  start({{1, 77, being_written}}, 1);
  settle();
  EXPECT_EQ(disks[0], (std::set<ChunkId>{1, being_written}));
}

TEST_F(Cluster, AfterARollbackOrphansStay) {
  catalog.rolled_back = true;
  start({{1, 77}}, 1);
  settle();
  EXPECT_EQ(disks[0], (std::set<ChunkId>{1, 77}));
}

TEST_F(Cluster, TheLastReplicaStaysThoughDamaged) {
  start({{1}, {}}, 1);
  care->found_bad(1, 0, false);
  const auto orders = care->advance();
  care->copied(orders.copies.at(0), ReplicaManager::Copied::no_source);
  EXPECT_TRUE(care->advance().removals.empty() && orders.removals.empty() && care->idle());
  EXPECT_EQ(care->locate(1).disks, std::vector<DiskId>{0});
}

class OneDisk : public ::testing::Test {
 protected:
  std::string read(const ChunkName& chunk, std::size_t size) const {
    std::string bytes(size, '\0');
    disk.open(chunk).read(0, bytes);
    return bytes;
  }

  test::TemporaryDirectory directory;
  Disk disk{{1, directory / "chunks", 4 * block_size}, "launch"};
};

TEST_F(OneDisk, ADamagedReplicaNeverGivesOtherBytes) {
  const std::string bytes(block_size + 100, 'x');
  disk.write({5}, 1, 0, bytes, true);
  const std::string path = directory / "chunks/mrapp-store-0000000000000001/0000000000000005.chunk";
  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); at += at < 79 ? 1 : 4099) {
    std::string damaged = whole;
    damaged[at] ^= 1;
    for (const std::string& file : {damaged, whole.substr(0, at)}) {
      File::create(path).write(file);
      ASSERT_THROW(read({5}, bytes.size()), ServiceError) << at;
    }
  }
}

TEST_F(OneDisk, ALaterLeaseReplacesWhatWasNotAcknowledged) {
  disk.append({5, 10}, 0, 0, "kept");
  disk.append({5, 10}, 10, 4, std::string(block_size, '?'));
  EXPECT_EQ(read({5, 10}, 4), "kept");
  disk.append({5, 12}, 10, 4, " and more");
  EXPECT_THROW(disk.append({5, 10}, 10, 4, "late"), ServiceError);
  EXPECT_EQ(read({5, 12}, 13), "kept and more");
  EXPECT_THROW(read({5, 13}, 13), ServiceError);
  EXPECT_EQ(disk.inventory().at(0).version, 12U);
}

TEST_F(OneDisk, TheReaderOfRecordsDropsPaddingAndDuplicates) {
  const std::string zeros(300'000, '\0');
  const std::string file = frame_record(1, 1, "a") + frame_record(2, 1, "a") + zeros +
                           frame_record(1, 1, "a") + frame_record(1, 2, "") +
                           frame_record(2, 2, zeros);
  std::vector<std::string> records;
  const auto read_records = [&](const std::string& bytes) {
    write_synced(directory / "log", bytes);
    read_all(AppendedRecords{}, {directory / "log"},
             [&](std::string_view record) { records.emplace_back(record); });
  };
  read_records(file);
  EXPECT_EQ(records, (std::vector<std::string>{"a", "a", "", zeros}));
  EXPECT_ANY_THROW(read_records(file.substr(0, file.size() - 1)));
}

}  // namespace
}  // namespace mr::detail::chunks
