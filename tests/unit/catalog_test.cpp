#include <gtest/gtest.h>

#include <random>

#include "base/errors.hpp"
#include "store/master/journal.hpp"
#include "store/paths.hpp"
#include "support/files.hpp"

namespace mr::detail::chunks {
namespace {

using Model = std::map<std::string, std::uint64_t>;  // each file's size

Model model_of(const Catalog& catalog) {
  Model model;
  for (const Entry& entry : catalog.list("", true)) model[entry.path] = entry.size;
  return model;
}

// What a file system would hold afterwards; the same as before if it would refuse.
Model renamed(const Model& before, const std::string& from, const std::string& to) {
  Model after;
  Model moved;
  for (const auto& [path, size] : before) {
    path == from || is_below(path, from) ? moved[to + path.substr(from.size())] = size
                                         : after[path] = size;
  }
  for (const auto& [path, size] : before) {
    if (is_below(to, path) || is_below(path, to) || (path == to && !before.contains(from)))
      return before;
  }
  if (is_below(to, from)) return before;
  moved.merge(after);
  return moved;
}

class Journaled : public ::testing::Test {
 protected:
  Journaled() { create_store(store, {.chunk_directory = "/unused"}); }

  // One launch, with a frame for each file.
  void create_files(std::initializer_list<const char*> paths) const {
    Journal journal(store, 10, false);
    journal.begin(0);
    for (const char* path : paths) {
      journal.apply(op::Create{path, 0, 3});
      journal.flush();
    }
  }
  std::string last_log() const { return log_path(store, sequences_of(store, log_prefix).back()); }

  test::TemporaryDirectory directory;
  std::string store = directory / "store";
};

TEST_F(Journaled, RandomChangesMatchAModelOverLaunchesAndCheckpoints) {
  std::mt19937 random(1);
  const auto some_path = [&] {
    std::string path;
    for (auto depth = random() % 3 + 1; depth > 0; --depth)
      path += std::array{"/a", "/a.b", "/a0"}[random() % 3];
    return path;
  };
  Model model;
  for (int launch = 0; launch < 80; ++launch) {
    Journal journal(store, 10, false);
    ASSERT_EQ(model_of(journal.catalog()), model);
    ASSERT_EQ(journal.catalog().chunks.size(), model.size());
    journal.begin(0);
    for (std::uint32_t step = 1; step <= 50; ++step) {
      const std::string path = some_path();
      const std::string other = some_path();
      Operation operation = op::Remove{path};
      if (const auto choice = random() % 5; choice < 2) {
        operation = op::Create{path, 0, 3, false, {{journal.new_number(), step}}};
        model["/new"] = step;
        model = renamed(model, "/new", path);
        model.erase("/new");
      } else if (choice < 4) {
        operation = op::Rename{path, other};
        model = renamed(model, path, other);
      } else {
        std::erase_if(model,
                      [&](auto& file) { return file.first == path || is_below(file.first, path); });
      }
      try {
        journal.apply(operation);
      } catch (const ServiceError&) {
      }
      ASSERT_EQ(model_of(journal.catalog()), model) << path << ' ' << other;
    }
    journal.flush();
  }
  EXPECT_EQ(sequences_of(store, checkpoint_prefix).size(), 2U);
  write_synced(checkpoint_path(store, sequences_of(store, checkpoint_prefix).back()), "damaged");
  EXPECT_EQ(model_of(peek_at_metadata(store).catalog), model);
}

TEST_F(Journaled, ATornLastFrameIsDropped) {
  create_files({"/a", "/b"});
  const std::string log = read_file(last_log());
  for (std::size_t size = log.rfind("\xf5mrframe"); size < log.size(); ++size) {
    write_synced(last_log(), log.substr(0, size));
    ASSERT_EQ(model_of(peek_at_metadata(store).catalog), (Model{{"/a", 0}}));
  }
  create_files({"/c"});
  EXPECT_EQ(model_of(peek_at_metadata(store).catalog), (Model{{"/a", 0}, {"/c", 0}}));
}

TEST_F(Journaled, DamageToAnyEarlierByteIsRefused) {
  create_files({"/a", "/b"});
  const std::string path = last_log();
  create_files({"/c"});
  const std::string log = read_file(path);
  for (std::size_t at = 0; at < log.size(); ++at) {
    std::string damaged = log;
    damaged[at] ^= 1;
    write_synced(path, damaged);
    ASSERT_THROW(Journal(store, 10, false), Error) << at;
  }
  std::string damaged = log;
  damaged[log.find("/a")] ^= 1;
  write_synced(path, damaged);
  EXPECT_THROW(peek_at_metadata(store), Error);
  write_synced(path, log.substr(0, log.rfind("\xf5mrframe")) + "junk" + to_frame(3, {}));
  {
    Journal accepting(store, 10, true);
    accepting.begin(0);
    accepting.flush();
  }
  EXPECT_EQ(model_of(peek_at_metadata(store).catalog), (Model{{"/a", 0}}));
}

TEST_F(Journaled, ASoundFrameOfWrongOperationsIsDamage) {
  create_files({"/a"});
  const std::string path = last_log();
  const std::string log = read_file(path);
  const op::Create piece{"/p", 0, 3, false, {{1, 5}}};
  const op::Create records{"/r", 0, 3, true};
  std::vector<std::string> frames{frame_of_bytes(2, "\1\77"), frame_of_bytes(2, "\1")};
  for (const auto& operations :
       std::vector<std::vector<Operation>>{{op::Create{"/../b", 0, 3}},
                                           {op::Create{"/b", 0, 0}},
                                           {op::Create{"/b", 0, 3, false, {{1, 64 * MiB}, {1, 5}}}},
                                           {op::Create{"/b", 0, 3, false, {{1, 5}, {2, 5}}}},
                                           {piece, op::Create{"/b", 0, 3, false, {{1, 5}}}},
                                           {piece, op::Join{{"/p", "/p"}, "/b"}},
                                           {op::Join{{}, "/b"}},
                                           {piece, records, op::Grow{"/r", 0, {1, 2}, 5}},
                                           {records, op::Grow{"/r", 0, {1, 2}, 64 * MiB + 1}},
                                           {op::Begin{{1, 2}}},
                                           {op::Remove{"/absent"}}}) {
    frames.push_back(to_frame(2, operations));
  }
  for (std::size_t index = 0; index < frames.size(); ++index) {
    write_synced(path, log + frames[index]);
    EXPECT_NE(load_metadata(store).damage.find(path), std::string::npos) << index;
  }
}

TEST_F(Journaled, AnOwnerThatWasTakenOverChangesNothing) {
  Journal frozen(store, 10, false);
  frozen.begin(0);
  frozen.flush();
  const std::string old_log = last_log();
  fence_launches(join(store, "owner"));
  create_files({"/new"});
  File::append(old_log).write(to_frame(2, {op::Create{"/late", 0, 3}}));
  frozen.apply(op::Create{"/later", 0, 3});
  EXPECT_THROW(frozen.flush(), ServiceError);
  EXPECT_EQ(model_of(peek_at_metadata(store).catalog), (Model{{"/new", 0}}));
}

TEST(StorePath, StaysInside) {
  EXPECT_EQ(store_path("store://a/./b/"), "/a/b");
  EXPECT_EQ(store_path("a"), "/a");
  EXPECT_EQ(store_path("store:/"), "");
  for (const std::string& path : {std::string("store:/a/../b"), std::string(".."),
                                  std::string("a\0", 2), std::string(4097, 'a')}) {
    EXPECT_THROW(store_path(path), Error);
  }
}

}  // namespace
}  // namespace mr::detail::chunks
