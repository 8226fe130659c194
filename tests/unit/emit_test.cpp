#include <mr/mapreduce.hpp>
#include <nlohmann/json.hpp>

#include "support/property.hpp"

namespace mr::test {
namespace {

TEST(Descending, InvertsTheOrderOfItsFieldAlone) {
  using Key = std::tuple<Descending<std::string>, int, Descending<double>>;
  const auto any_key = [] {
    return Key{*rc::gen::scale(0.03, text_of({"a\0\xff", 3})), *rc::gen::inRange(-1, 2),
               *rc::gen::inRange(-2, 2) / 2.0};
  };
  check([&] {
    const Key one = any_key();
    const Key other = any_key();
    std::array<std::string, 2> storage;
    const std::string_view bytes = detail::encode<detail::Role::key>(one, storage[0]);
    RC_ASSERT((bytes < detail::encode<detail::Role::key>(other, storage[1])) == (one < other));
    Key decoded;
    detail::decode<detail::Role::key>(bytes, decoded);
    RC_ASSERT(decoded == one);
  });
}

TEST(Emit, SeveralFieldsAndNamedOutputsFromAnyTask) {
  const auto job =
      Job<Descending<int>, std::string>("lengths")
          .map([](std::string_view line, auto& out) {
            if (line.empty()) return out.named("rejects").emit(out.offset(), "empty");
            out.emit(static_cast<int>(line.size()), std::string(line));
          })
          .combine([](std::string all, const std::string& later) { return all += later; })
          .reduce([](Descending<int> size, auto& lines, auto& out) {
            out.emit(size, *lines.begin(), 0.5);
            out.named("rejects").write("none", "\n");
          });
  const TestResult result = run_on_lines(job, {"a", "", "bc", "d", "e"});
  EXPECT_EQ(result.text(), "2\tbc\t0.5\n1\tade\t0.5\n");
  EXPECT_EQ(result.side_files,
            (std::map<std::string, std::string>{{"_rejects-m-00000", "2\tempty\n"},
                                                {"_rejects-r-00000", "none\nnone\n"}}));
}

// A line is a bin's number, a space and a record.
struct EmitBinned {
  Bins bins;

  void setup(auto& out) { bins.open(out); }
  void teardown(auto& out) { bins.flush(out); }
  void operator()(std::string_view line, auto& out) {
    const std::string_view record = line.substr(line.find(' ') + 1);
    char* const to = bins.add(std::stoull(std::string(line)), record.size(), out);
    std::fill_n(to, Bins::largest_record, '!');
    record.copy(to, record.size());
  }
};

auto join_bins() {
  return Job<std::uint64_t, std::string_view>("bins")
      .map(EmitBinned{})
      .reduce([](std::uint64_t bin, auto& blocks, auto& out) {
        std::string joined;
        for (const std::string_view block : blocks)
          joined.append(block.ends_with(';') ? block : "a cut record");
        out.emit(bin, joined);
      });
}

TEST(Bins, GiveWholeRecordsInInputOrderAlsoWhereTheyShareASlot) {
  check(
      [](bool is_tight) {
        std::vector<std::string> lines;
        std::map<std::uint64_t, std::string> bins;
        for (std::size_t index = 0; index < 2000; ++index) {
          const auto bin = *rc::gen::element<std::uint64_t>(0, 1, 2, 4096, 1ULL << 44U, UINT64_MAX);
          const std::string record =
              std::string(*rc::gen::inRange(0U, 64U), static_cast<char>('a' + index % 26)) + ';';
          lines.push_back(std::to_string(bin) + ' ' + record);
          bins[bin] += record;
        }
        std::string expected;
        for (const auto& [bin, records] : bins)
          expected += std::to_string(bin) + '\t' + records + '\n';
        const Options options{.split_size = 20'000, .memory = is_tight ? 1U << 20U : 1U << 30U};
        RC_ASSERT(run_on_lines(join_bins(), lines, options).text() == expected);
      },
      10);
}

TEST(Bins, FillRangePartitionsEvenlyThoughNoBlockIsFull) {
  std::vector<std::string> lines(4000);
  for (int index = 0; index < 4000; ++index) lines[index] = std::to_string(index % 400) + " x;";
  const TestResult result = run_on_lines(join_bins().partition_by_range(), lines, {.reducers = 4});
  ASSERT_EQ(result.bytes.size(), 4);
  for (const std::string& part : result.bytes) {
    EXPECT_GT(std::ranges::count(part, '\n'), 70);
    EXPECT_LT(std::ranges::count(part, '\n'), 130);
  }
}

TEST(Bins, RefuseARecordThatIsTooLarge) {
  EXPECT_EQ(run_on_lines(join_bins(), {"7 " + std::string(63, 'x') + ';'}).text().size(), 67);
  EXPECT_THROW(run_on_lines(join_bins(), {"7 " + std::string(64, 'x') + ';'}), Error);
}

TEST(JsonObject, AnyTextIsReadBack) {
  check([] {
    const std::string text =
        *text_of({"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\"\\\n\1\x7f\0", 42}) + "é";
    const std::vector<std::optional<double>> numbers{0.1, std::nullopt, HUGE_VAL};
    const JsonObject object = JsonObject()
                                  .add(text, text)
                                  .add("inner", JsonObject().add("list", numbers))
                                  .add("flag", true);
    const nlohmann::json expected{
        {text, text}, {"inner", {{"list", {0.1, nullptr, nullptr}}}}, {"flag", true}};
    RC_ASSERT(nlohmann::json::parse(object.text()) == expected);
  });
  EXPECT_THROW(JsonObject().add("name", "\xff"), std::invalid_argument);
}

}  // namespace
}  // namespace mr::test
