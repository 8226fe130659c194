#include <fmt/format.h>

#include <sstream>

#include "mpi/job_test.hpp"

namespace mr::test {
namespace {

// Groups of words, and then a footer that says where each group is, as in Parquet. The last 8 bytes
// are the footer's size.
std::string grouped_file(const std::vector<std::string>& groups) {
  std::string bytes;
  std::string footer;
  for (const std::string& group : groups) {
    footer += fmt::format("{} {}\n", bytes.size(), group.size());
    bytes += group;
  }
  return fmt::format("{}{}{:08}", bytes, footer, footer.size());
}

struct WordGroups : Reader<std::string> {
  ReaderTraits traits() const override { return {.splittable = splittable, .opens_file = false}; }

  std::optional<std::vector<Split>> plan_splits(const std::string& path,
                                                const std::string& /*selector*/) override {
    const RandomAccessFile file(path);
    const std::size_t size = std::stoul(file.read(file.size() - 8, 100));
    std::istringstream footer(file.read(file.size() - 8 - size, size));
    std::vector<Split> splits;
    for (std::string line; std::getline(footer, line);)
      splits.push_back({line, std::stoul(line.substr(line.find(' '))) / understatement});
    return splits;
  }
  void start(Cursor& in) override {
    std::uint64_t offset = 0;
    std::size_t size = 0;
    std::istringstream(std::string(in.split_name())) >> offset >> size;
    const std::string group = RandomAccessFile(in.path()).read(offset, size);
    left.clear();
    for (const auto word : words(group)) left.emplace(left.begin(), word);
  }
  bool read(Cursor& /*in*/, std::string& word) override {
    if (left.empty()) return false;
    word = left.back();
    left.pop_back();
    return true;
  }

  bool splittable = false;
  std::uint64_t understatement = 1;
  std::vector<std::string> left;
};

class PlannedSplits : public JobTest {
 protected:
  PlannedSplits() {
    set_inputs(
        {grouped_file({"d c", "b", "", "a a a a f"}), grouped_file({}), grouped_file({"e"})});
  }
  static auto listing(const WordGroups& reader = {}) {
    return Job<>("list").map(reader, [](const std::string& word, auto& out) {
      if (word == "c" && throws) throw std::runtime_error("bad");
      out.write(fmt::format("{}:{}@{} ", word, out.file_index(), out.offset()));
    });
  }
  static inline bool throws = false;
};

TEST_F(PlannedSplits, AreNeverCutAndSmallOnesShareATask) {
  options_.split_size = 5;
  EXPECT_EQ(run(listing()), (std::vector<std::string>{"d:0@0 c:0@1 b:0@3 ",
                                                      "a:0@5 a:0@6 a:0@7 a:0@8 f:0@9 ", "e:2@0 "}));
}

TEST_F(PlannedSplits, ABadRecordIsSkippedAlone) {
  options_.skip_bad_records = 1;
  throws = true;
  const std::string listed = run_joined(listing());
  throws = false;
  EXPECT_TRUE(listed.starts_with("d:0@0 b:0@3 a")) << listed;
}

TEST_F(PlannedSplits, AreSampledForRangePartitions) {
  options_.reducers = 3;
  const auto job =
      Job<std::string, std::uint64_t>("sorted")
          .map(WordGroups{}, [](const std::string& word, auto& out) { out.emit(word, 1); })
          .partition_by_range()
          .combine(std::plus{});
  const auto parts = run(job);
  EXPECT_EQ(parts.at(0) + parts.at(1) + parts.at(2), "a\t4\nb\t1\nc\t1\nd\t1\ne\t1\nf\t1\n");
  EXPECT_NE(parts[2].find('f'), std::string::npos);
}

TEST_F(PlannedSplits, ServeReadAllAndListFiles) {
  MPI_Barrier(MPI_COMM_WORLD);
  std::string all;
  read_all(WordGroups{}, options_.inputs, [&](const std::string& word) { all += word; });
  EXPECT_EQ(all, "dcbaaaafe");
  const auto files = list_files(directory_ + "/in[12]");
  ASSERT_EQ(files.size(), 2);
  EXPECT_EQ(std::pair(files[0].path, files[0].size),
            std::pair(options_.inputs[1], std::uint64_t{8}));
  EXPECT_THROW(RandomAccessFile(directory_ + "/absent"), Error);
}

TEST_F(PlannedSplits, AWrongPlanIsNamed) {
  WordGroups reader;
  reader.understatement = 3;
  EXPECT_NE(failure_of(listing(reader)).find("more records than its planned size"),
            std::string::npos);
  reader.splittable = true;
  EXPECT_NE(failure_of(listing(reader), Status::refused).find(".splittable = false"),
            std::string::npos);
}

}  // namespace
}  // namespace mr::test
