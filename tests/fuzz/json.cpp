// The input is a JSON value, strict or as Python writes it.
#include <stdexcept>

#include "fuzz/harness.hpp"
#include "mr/formats.hpp"

namespace mr::fuzz {
namespace {

using Value = std::optional<std::pair<std::string, bool>>;

// Nothing if the document is malformed.
Value first_of(const std::string& array) {
  static Json document;
  try {
    document.parse(array);
    const Json::Field field = document.at("/0");
    return std::pair(std::string(field.text), field.is_string);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<std::string> seeds() {
  return {R"({"a": [NaN, -Infinity, 1.5e3, 123456789012345678901234567890], "\udc00": null})",
          R"("\ud83d \ud83d\ude00 \u0000=1 \\u0000 \"")", "18446744073709551615"};
}

void test(std::string_view input) {
  const std::string start = '[' + std::string(input);
  const Value value = first_of(start + ",0]");
  require(first_of(start + ",NaN]") == value,
          "a value does not depend on the rest of its document");
  if (!value || value->second) return;
  require(first_of('[' + value->first + ']').has_value(), "compact JSON can be read again");
}

}  // namespace mr::fuzz
