// The input is a byte of flags, a separator, and four lines: two keys as -k takes them, and two
// records. Both sort's keys and Hadoop's are tried.
#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "apps/mrapp/key_bytes.hpp"
#include "apps/mrapp/sort_order.hpp"
#include "apps/mrapp/stream/key_fields.hpp"
#include "fuzz/harness.hpp"

namespace mr::fuzz {
namespace {

using Keys = std::vector<std::string>;

template <class T>
int sign_of(const T& left, const T& right) {
  return left < right ? -1 : right < left ? 1 : 0;
}

// compare(keys) is the order of the two records under those keys.
void check_keys(const std::string& first, const std::string& second, const auto& compare) {
  try {
    const int by_first = compare(Keys{first});
    const int by_second = compare(Keys{second});
    require(compare(Keys{first, second}) == (by_first != 0 ? by_first : by_second),
            "the second key decides only where the first ties");
    if (first.find('r') == std::string::npos && first.find('n') != std::string::npos)
      require(compare(Keys{first + 'r'}) == -by_first, "r reverses a key");
  } catch (const std::invalid_argument&) {
    return;  // a malformed key
  }
}

void check_numbers(std::string_view left, std::string_view right) {
  const auto value = [](std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return std::atof(std::string(text.substr(0, text.find_first_not_of("-.0123456789"))).c_str());
  };
  const auto key = [](std::string_view text) {
    std::string bytes;
    mrapp::append_number(bytes, text);
    return bytes;
  };
  // Long numbers that differ may round to one double.
  const int expected = sign_of(value(left), value(right));
  if (expected != 0 || std::max(left.size(), right.size()) <= 15)
    require(sign_of(key(left), key(right)) == expected, "numbers are in the order of their values");
}

}  // namespace

std::vector<std::string> seeds() {
  return {"\1,2,2n\n1.2,3.1r\na,-1.50,x\nb,-1.5,y", "\16 2b,3.4b\n1\n  a  b c\n a\tb  d",
          "\21.1,1\n2n\n-0.0.7\n010.25"};
}

void test(std::string_view input) {
  const unsigned flags = take_byte(input);
  const std::string separator(1, static_cast<char>(take_byte(input)));
  const std::string first(take_line(input));
  const std::string second(take_line(input));
  const std::string_view left = take_line(input);
  const std::string_view right = take_line(input);
  check_numbers(left, right);
  if ((first + second).find('\0') != std::string::npos) return;  // no argument holds one

  check_keys(first, second, [&](const Keys& keys) {
    mrapp::SortOrder order({.separator = (flags & 1U) != 0 ? separator : "",
                            .keys = keys,
                            .numeric = (flags & 2U) != 0,
                            .reverse = (flags & 4U) != 0,
                            .skip_blanks = (flags & 8U) != 0,
                            .key_size = flags >> 4U},
                           {});
    const std::string left_key(order.key_of(left));
    return sign_of(left_key, std::string(order.key_of(right)));
  });

  // With a blank, a key would bring other options along.
  if ((first + second).find_first_of(" \t\v\f\r") != std::string::npos) return;
  static const mrapp::KeyFields no_keys("", "\t");
  no_keys.hash(left);
  check_keys(first, second, [&](const Keys& keys) {
    std::string options = (flags & 2U) != 0 ? "-n" : "";
    for (const std::string& key : keys) options += " -k" + key;
    const mrapp::KeyFields fields(options, separator);
    std::string left_key;
    std::string right_key;
    fields.append_order(left, left_key);
    fields.append_order(right, right_key);
    if (left == right) require(fields.hash(left) == fields.hash(right), "equal keys hash alike");
    return sign_of(left_key, right_key);
  });
}

}  // namespace mr::fuzz
