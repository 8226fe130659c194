#include <fmt/format.h>

#include "mpi/job_test.hpp"

namespace mr::test {
namespace {

using Api = JobTest;
using Parts = std::vector<std::string>;

struct Point {
  int x = 0;
  std::string label;

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive& x& label;
  }
};

TEST_F(Api, KeysAndValuesOfAnyTypeComeInNaturalOrder) {
  set_inputs({"10\n-3\n2\n-3\n"});
  const auto job =
      Job<Point, std::vector<double>>("points")
          .map([](std::string_view line, auto& out) {
            out.emit({std::stoi(std::string(line)), "p"}, {0.5, static_cast<double>(out.offset())});
          })
          .reduce([](const Point& point, auto& lists, auto& out) {
            for (const auto& list : lists) out.emit(point, list);
          });
  EXPECT_EQ(run_joined(job), "-3,p\t0.5,3\n-3,p\t0.5,8\n2,p\t0.5,6\n10,p\t0.5,0\n");
}

TEST_F(Api, APartitionerChoosesThePart) {
  set_inputs({"a bb ccc dd"});
  options_.reducers = 4;
  const auto by_length = [](const std::string& word, std::size_t) { return word.size(); };
  EXPECT_EQ(run(word_count().partition(by_length)),
            (Parts{"", "a\t1\n", "bb\t1\ndd\t1\n", "ccc\t1\n"}));
  options_.reducers = 3;
  EXPECT_NE(
      failure_of(word_count().partition(by_length)).find("partitioner threw on the key 'ccc'"),
      std::string::npos);
}

TEST_F(Api, AJobMayAskForMoreParts) {
  set_inputs({"one two three four five\n"});
  EXPECT_EQ(run(word_count()).size(), 1);
  EXPECT_EQ(run(word_count().input_per_part(10)).size(), 3);
  options_.reducers = 2;
  EXPECT_EQ(run(word_count().input_per_part(10)).size(), 2);
}

TEST_F(Api, AnUnfinishedJobGoesOnInTheFormThatItBeganIn) {
  set_inputs({"b a b\n"});
  const auto earlier = [](bool fails) {
    return word_count().reduce([fails](std::string_view word, auto& counts, auto& out) {
      if (fails) throw std::runtime_error("not yet");
      out.emit(word, sum(counts));
    });
  };
  auto later = Job<int, int>("wordcount")
                   .map([](std::string_view /*line*/, auto& out) { out.emit(1, 2); })
                   .combine(std::plus{});
  const auto begin_earlier = [&] {
    options_.overwrite = true;
    EXPECT_NE(failure_of(earlier(true)).find("not yet"), std::string::npos);
  };
  begin_earlier();
  options_.overwrite = false;
  EXPECT_NE(failure_of(later, Status::refused).find("types or steps"), std::string::npos);
  EXPECT_EQ(run_joined(later.resumes_as(earlier(false))), "a\t1\nb\t2\n");
  begin_earlier();
  EXPECT_EQ(run_joined(later), "1\t2\n");
}

struct Framed {
  int records = 0;
  static void setup(auto& out) { out.write("[", std::to_string(out.task_index()), "\n"); }
  void operator()(std::string_view line, auto& out) {
    ++records;
    out.count("lines");
    out.emit(line, fmt::format("{}@{}", out.file().back(), out.offset()));
  }
  void teardown(auto& out) const { out.write(std::to_string(records), "]\n"); }
};

TEST_F(Api, AMapOnlyJobWritesAPartForEachTaskInInputOrder) {
  set_inputs({"z\ny\nx\n", "w\n"});
  options_.split_size = 4;
  EXPECT_EQ(run(Job<>("framed").map(Framed{})),
            (Parts{"[0\nz\t0@0\ny\t0@2\n2]\n", "[1\nx\t0@4\nw\t1@0\n2]\n"}));
  EXPECT_EQ(report_.counters.at("lines"), 4);
  EXPECT_EQ(report_.counters.at("mr.input_bytes"), 8);
}

TEST_F(Api, FloatsSumToTheSameAtAnySplitSize) {
  set_inputs({"1e100\n0.1\n-1e100\n0.2\n"});
  const auto job =
      Job<int, ExactSum>("sum")
          .map([](std::string_view line, auto& out) { out.emit(0, std::stod(std::string(line))); })
          .combine(std::plus{});
  for (const std::uint64_t split : {1, 9, 100}) {
    options_.split_size = split;
    EXPECT_EQ(run_joined(job), "0\t0.30000000000000004\n");
  }
}

TEST_F(Api, SecondarySortGroupsByPartOfTheKeyAndOrdersByAll) {
  set_inputs({"b3\na2\nb1\nc5\na9\na2\n"});
  options_.split_size = 5;
  auto job = Job<std::pair<std::string, int>, std::uint64_t>("secondary")
                 .map([](std::string_view line, auto& out) {
                   out.emit({std::string(1, line[0]), '0' - line[1]}, out.offset());
                 })
                 .group_by([](const auto& key) { return key.first; })
                 .reduce([](const auto& first, auto& offsets, auto& out) {
                   std::string seen;
                   for (const auto offset : offsets) {
                     seen += fmt::format("{}@{} ", offsets.key().second, offset);
                     if (first.first == "b") break;
                   }
                   out.emit(first, seen);
                 });
  const std::string expected = "a,-9\t-9@12 -2@3 -2@15 \nb,-3\t-3@0 \nc,-5\t-5@9 \n";
  EXPECT_EQ(run_joined(job), expected);
  options_.reducers = 7;
  EXPECT_EQ(run_joined(job).size(), expected.size());
  EXPECT_EQ(run_joined(job.partition_by_range()), expected);
}

TEST_F(Api, EveryRankGetsTheSameException) {
  set_inputs({"fine\nbad\n"});
  const auto job = Job<>("thrower").map_blocks([](std::string_view block, auto&) {
    if (block.find("bad") != std::string_view::npos) throw std::runtime_error("no good");
  });
  EXPECT_EQ(
      failure_of(job),
      fmt::format("map task 0 failed 4 times: map threw on the record at offset 5 of '{}': no good",
                  options_.inputs[0]));
  options_.inputs = {directory_ + "/missing"};
  EXPECT_NE(failure_of(job, Status::refused).find("missing"), std::string::npos);
}

TEST_F(Api, TwoTasksMayNotWriteOneSideFile) {
  set_inputs({"a\nb\n"});
  options_.split_size = 2;
  std::string name = "same";
  const auto job =
      Job<>("side").map([&](auto line, auto& out) { out.write_side_file(name, line); });
  EXPECT_NE(failure_of(job).find("both write the side file 'same'"), std::string::npos);
  for (const char* bad : {"../escape", "_SUCCESS", "part-00000", "a\nb", ""}) {
    name = bad;
    EXPECT_NE(failure_of(job).find("side file"), std::string::npos) << bad;
  }
}

TEST_F(Api, AnEngineErrorThatUserCodeSwallowsStillFailsTheTask) {
  set_inputs({"a\n"});
  options_.memory = 1 << 20;
  const auto job = Job<>("swallow")
                       .map([](std::string_view, auto& out) {
                         try {
                           out.emit("key", std::string(1 << 20, 'v'));
                         } catch (...) {
                           out.count("swallowed");
                         }
                       })
                       .combine(std::plus{});
  EXPECT_NE(failure_of(job).find("raise --memory"), std::string::npos);
}

}  // namespace
}  // namespace mr::test
