// This program never initializes MPI.
#include <gtest/gtest.h>

#include <atomic>
#include <climits>
#include <mr/mapreduce.hpp>

#include "support/files.hpp"

namespace mr::test {
namespace {

TEST(WithoutMpi, OneProcessIsAllTheRanks) {
  const TemporaryDirectory directory;
  const auto count = [](std::string_view word, auto& out) { out.emit(word, 1); };
  auto job = Job<std::string, int>("count").map(Items<std::string>{}, count).combine(std::plus{});
  const std::vector<std::string> items{"b", "a", "b"};
  EXPECT_EQ(run_in_memory(job, items, MPI_COMM_WORLD).text(), "a\t1\nb\t2\n");
  EXPECT_THROW(run_in_memory(job, items, MPI_COMM_NULL), Error);

  const Options options{.inputs = {directory.path() + "/in"},
                        .output = directory.path() + "/out",
                        .scratch = directory.path(),
                        .quiet = true};
  write_file(options.inputs[0], "b\na\nb\n");
  mr::run(job.map(count), options, MPI_COMM_WORLD);
  EXPECT_EQ(detail::read_file(options.output + "/part-00000"), "a\t1\nb\t2\n");
}

// The job's output, or why it failed.
std::string outcome_in_memory(const AnyJob& job) {
  try {
    return run_in_memory(job, std::array{0}, MPI_COMM_WORLD).text();
  } catch (const Error& error) {
    const std::string message = error.what();
    return message.substr(message.find("the number"),
                          message.find(';') - message.find("the number"));
  }
}

template <class To, class From>
std::string converted(const From& from) {
  try {
    return std::to_string(detail::lossless<To>(from));
  } catch (const std::range_error&) {
    return "no";
  }
}

TEST(Lossless, AnIntegerArrivesUnchangedOrNotAtAll) {
  EXPECT_EQ(converted<std::uint64_t>(-1), "no");
  EXPECT_EQ(converted<std::uint64_t>(INT_MAX), "2147483647");
  EXPECT_EQ(converted<std::int64_t>(UINT64_MAX), "no");
  EXPECT_EQ(converted<std::int8_t>(-128), "-128");
  EXPECT_EQ(converted<std::int8_t>(128), "no");
  EXPECT_EQ(converted<std::uint32_t>(std::int64_t{1} << 32), "no");
  EXPECT_EQ(converted<float>(1 << 24), "16777216.000000");
  EXPECT_EQ(converted<float>((1 << 24) + 1), "16777216.000000");
  EXPECT_EQ(converted<float>(0.5), "0.500000");
  EXPECT_EQ(converted<double>(INT64_MIN), "-9223372036854775808.000000");
  EXPECT_EQ(converted<unsigned>(std::atomic<int>(-1)), "no");
  EXPECT_EQ(converted<std::uint8_t>('\xe9'), "233");
  EXPECT_EQ(converted<bool>(4), "1");
  EXPECT_EQ((ExactSum(INT64_MAX) + ExactSum(-INT64_MAX + 1)).value(), 1);
}

TEST(Lossless, EveryWayIntoAKeyOrValueIsChecked) {
  using Key = std::pair<std::string, unsigned>;
  const auto with = [](auto map) {
    return outcome_in_memory(
        Job<Key, std::uint8_t>("narrow").map(Items<int>{}, map).combine(std::plus{}));
  };
  EXPECT_EQ(with([](int, auto& out) {
              out.emit({}, {});
              out.emit({"k", 1}, 100);
              out.emit(std::pair("k", 1L), {155});
            }),
            ",0\t0\nk,1\t255\n");
  EXPECT_EQ(with([](int, auto& out) {
              out.emit({"k", -1}, 1);
            }),
            "the number -1 does not fit in an unsigned integer of 32 bits");
  EXPECT_EQ(with([](int, auto& out) {
              for (const int value : {100, 156}) out.emit({}, value);
            }),
            "the number 256 does not fit in an unsigned integer of 8 bits");

  const auto optionals = [](int, auto& out) {
    out.emit(1, 7);
    out.emit(2, {});
    out.emit(3, std::nullopt);
    out.emit(4, std::optional(-4));
  };
  EXPECT_EQ(
      outcome_in_memory(Job<int, std::optional<unsigned>>("optional").map(Items<int>{}, optionals)),
      "the number -4 does not fit in an unsigned integer of 32 bits");

  long key = 5;
  const auto job = Job<long, int>("parameter")
                       .map(Items<int>{}, [&](int, auto& out) { out.emit(key, 7); })
                       .reduce([](short narrow, auto&, auto& out) { out.emit(narrow); });
  EXPECT_EQ(outcome_in_memory(job), "5\n");
  key = 40'000;
  EXPECT_EQ(outcome_in_memory(job), "the number 40000 does not fit in a signed integer of 16 bits");
}

}  // namespace
}  // namespace mr::test
