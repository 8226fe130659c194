#include <filesystem>
#include <numeric>
#include <set>

#include "apps/mrapp/repeat_finder.hpp"
#include "support/property.hpp"

namespace mr::test {
namespace {

using NumberFile = mrapp::RunFile<std::uint32_t>;

std::vector<std::uint32_t> rest_of(NumberFile& file, NumberFile::Run& run, std::size_t bytes) {
  std::vector<std::uint32_t> all;
  for (std::vector<std::uint32_t> some; file.read(run, bytes, some);)
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

// Writes two runs, reads the second, does the harm, and reads the first.
void read_runs_after(const std::function<void(const std::string& path)>& harm) {
  const auto job = Job<>("runs").map([&](std::string_view /*line*/, auto& out) {
    const std::string path = out.work_directory() + "/runs";
    NumberFile file(path);
    std::vector<std::uint32_t> numbers(1000);
    std::iota(numbers.begin(), numbers.end(), 7);
    file.write(numbers);
    auto first = file.end_run();
    file.write(std::span(numbers).first(1));
    file.write(std::span(numbers).subspan(1));
    auto second = file.end_run();
    EXPECT_EQ(rest_of(file, second, 4000), numbers);
    harm(path);
    out.write(rest_of(file, first, 10) == numbers ? "the same" : "different");
  });
  EXPECT_EQ(run_on_lines(job, {"once"}).text(), "the same");
}

TEST(RunFile, GivesItsRunsBackOrSaysThatItIsDamaged) {
  read_runs_after([](const std::string& /*path*/) {});
  try {
    read_runs_after([](const std::string& path) {
      std::fstream(path, std::ios::in | std::ios::out).seekp(500).put('!');
    });
    ADD_FAILURE() << "a changed byte was not noticed";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("/runs' is damaged"), std::string::npos);
  }
  EXPECT_THROW(
      read_runs_after([](const std::string& path) { std::filesystem::resize_file(path, 100); }),
      Error);
}

struct NumberedHash {
  mrapp::Hash value;
  std::size_t number;

  mrapp::Hash hash() const { return value; }
};

TEST(RepeatFinder, FindsAllButTheFirstOfEachHashInAnyMemory) {
  check(
      [](bool is_tight) {
        std::vector<NumberedHash> entries;
        std::set<mrapp::Hash> seen;
        std::multiset<std::size_t> expected;
        for (std::size_t number = 0; number < 500; ++number) {
          const mrapp::Hash hash{*rc::gen::inRange<std::uint64_t>(1, 4), number * number % 211};
          entries.push_back({hash, number});
          if (!seen.insert(hash).second) expected.insert(number);
        }
        std::array<std::multiset<std::size_t>, 2> bins;
        const auto job = Job<>("repeats").map([&](std::string_view /*line*/, auto& out) {
          mrapp::RepeatFinder<NumberedHash> finder(out, is_tight ? 512 : 1 << 20);
          for (auto& found : bins) {
            const auto note = [&](const NumberedHash& entry) { found.insert(entry.number); };
            for (const NumberedHash& entry : entries) finder.add(entry, note);
            finder.finish(note);
          }
          out.write(std::filesystem::is_empty(out.work_directory()) ? "memory" : "scratch");
        });
        RC_ASSERT(run_on_lines(job, {"once"}).text() == (is_tight ? "scratch" : "memory"));
        RC_ASSERT(bins[0] == expected && bins[1] == expected);
      },
      10);
}

}  // namespace
}  // namespace mr::test
