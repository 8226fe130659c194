#include <boost/serialization/shared_ptr.hpp>
#include <cmath>
#include <map>

#include "format/write/file_sink.hpp"
#include "mr/mapreduce.hpp"
#include "support/property.hpp"

namespace mr::detail {
namespace {

template <Role R, class T>
std::string bytes_of(const T& item) {
  std::string storage;
  return std::string(encode<R>(item, storage));
}

template <Role R, class T>
T round_trip(const T& item) {
  T decoded{};
  decode<R>(bytes_of<R>(item), decoded);
  return decoded;
}

template <class T>
std::string text_of(const T& item) {
  StringSink sink;
  write_text(sink, item);
  return sink.take();
}

template <class T>
class Encoding : public testing::Test {};
using KeyTypes = testing::Types<std::int8_t, std::uint16_t, std::int64_t, float, double,
                                std::string, std::pair<std::string, int>, std::vector<std::string>,
                                std::tuple<bool, std::vector<short>, double>, std::map<int, bool>>;
TYPED_TEST_SUITE(Encoding, KeyTypes, );

TYPED_TEST(Encoding, KeysKeepTheirOrderAndAllRoundTrips) {
  test::check([](const TypeParam& left, const TypeParam& right) {
    RC_ASSERT((left < right) == (bytes_of<Role::key>(left) < bytes_of<Role::key>(right)));
    RC_ASSERT(round_trip<Role::key>(left) == left);
    RC_ASSERT(round_trip<Role::value>(left) == left);
  });
}

TEST(Keys, NulInsideAFieldKeepsTheOrder) {
  test::check([] {
    const auto text = rc::gen::resize(3, test::text_of(std::string("\0\1\xff", 3)));
    const auto left = *rc::gen::pair(text, text);
    const auto right = *rc::gen::pair(text, text);
    RC_ASSERT((left < right) == (bytes_of<Role::key>(left) < bytes_of<Role::key>(right)));
    RC_ASSERT(round_trip<Role::key>(left) == left);
  });
}

TEST(Keys, ZerosAreOneKeyAndNanIsLast) {
  EXPECT_EQ(bytes_of<Role::key>(-0.0), bytes_of<Role::key>(0.0));
  EXPECT_EQ(bytes_of<Role::key>(-std::nan("")), bytes_of<Role::key>(std::nan("1")));
  EXPECT_LT(bytes_of<Role::key>(HUGE_VAL), bytes_of<Role::key>(std::nan("")));
}

struct Padded {
  char tag = 0;
  double weight = 0;

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive& tag& BOOST_SERIALIZATION_NVP(weight);
  }
};

TEST(Structs, AreStoredFieldByFieldWithoutPadding) {
  EXPECT_EQ(bytes_of<Role::key>(Padded{'a', -1}).size(), 9);
  EXPECT_LT(bytes_of<Role::key>(Padded{'a', -1}), bytes_of<Role::key>(Padded{'a', 0.5}));
  EXPECT_EQ(text_of(Padded{'a', 0.5}), "a,0.5");
}

TEST(Values, MayHoldPointers) {
  EXPECT_EQ(round_trip<Role::value>(std::make_shared<Padded>(Padded{'x', 2}))->weight, 2);
}

TEST(Text, NestsInParentheses) {
  EXPECT_EQ(text_of(std::vector<std::pair<std::string, int>>{{"a", -1}, {"b", 2}}), "(a,-1),(b,2)");
}

}  // namespace
}  // namespace mr::detail
