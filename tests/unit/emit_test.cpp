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
