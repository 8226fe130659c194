#include <fmt/format.h>

#include <functional>

#include "mpi/job_test.hpp"

namespace mr::test {
namespace {

using GroupedPair = std::pair<int, int>;

class Groups : public JobTest {
 protected:
  // Each line is a key. The job writes each group and its number of values.
  static auto count_by(const std::function<int(const GroupedPair&)>& group) {
    return Job<GroupedPair, int>("groups")
        .map([](std::string_view line, auto& out) {
          out.emit(
              {std::stoi(std::string(line)), std::stoi(std::string(line.substr(line.find(' '))))},
              1);
        })
        .group_by(group)
        .reduce([group](const GroupedPair& key, auto& ones, auto& out) {
          out.emit(group(key), mr::sum(ones));
        });
  }
};

TEST_F(Groups, OneThatIsNotTheLeadingPartFailsWithTwoOfItsKeys) {
  set_inputs({"1 7\n1 8\n2 7\n"});
  options_.skip_bad_records = 5;
  EXPECT_NE(failure_of(count_by([](auto& key) {
              return key.second;
            })).find("group_by puts the keys '1,7' and '2,7' in one group, but a key of another"),
            std::string::npos);
}

TEST_F(Groups, APartitionerMayNotSplitOneEvenAcrossTasks) {
  set_inputs({"1 0\n", "1 1\n"});
  options_.split_size = 4;
  for (options_.reducers = 2; options_.reducers < 5; options_.reducers += 2) {
    EXPECT_NE(failure_of(count_by([](auto& key) {
                           return key.first;
                         }).partition([](auto& key, std::size_t) {
                return key.second;
              })).find("sends them to the partitions 0 and 1"),
              std::string::npos);
  }
}

TEST_F(Groups, ATextPrefixIsSplitByAKeyThatSortsBeforeItsSeparator) {
  const auto job =
      Job<std::string, int>("hosts")
          .map([](std::string_view url, auto& out) { out.emit(url, 1); })
          .group_by([](const std::string& url) { return url.substr(0, url.find('/')); })
          .combine(std::plus{});
  const auto run_on = [&](const std::string& text) -> const auto& {
    set_inputs({text});
    return job;
  };
  EXPECT_EQ(run_joined(run_on("a/x\na-b/y\na/z\nb\n")), "a-b/y\t1\na/x\t2\nb\t1\n");
  EXPECT_NE(failure_of(run_on("a\na-b/y\na/z\n")).find("'a' and 'a/z'"), std::string::npos);
}

// Groups in no order, too many for memory, and a partitioner that reads the rest of the key.
TEST_F(Groups, WholeOnesPassHoweverTheyAreMadeAndOneSplitAmongManyIsFound) {
  constexpr int count = 20'000;
  const auto scramble = [](const GroupedPair& key) { return key.first % count * 7919 % count; };
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format("{0} {1}\n{0} {2}\n", i, i % 2, i % 2 + 2);
  set_inputs({text});
  options_.memory = 1 << 20;
  options_.reducers = 2;
  const auto job =
      count_by(scramble).partition([](auto& key, std::size_t) { return key.second % 2; });
  std::vector<std::string> expected(2);
  for (int i = 0; i < count; ++i) expected[i % 2] += fmt::format("{}\t2\n", scramble({i, 0}));
  EXPECT_EQ(run(job), expected);
  EXPECT_EQ(report_.counters.at("mr.reduce_input_keys"), count);
  set_inputs({text, "20004 0\n"});
  EXPECT_NE(failure_of(job).find("'4,0' and '20004,0'"), std::string::npos);
}

}  // namespace
}  // namespace mr::test
