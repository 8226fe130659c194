#include "format/input/selector.hpp"

#include "base/errors.hpp"
#include "base/fs/file.hpp"
#include "format/input/glob.hpp"

namespace mr::detail {
namespace {

bool names_any_file(const std::string& pattern) {
  try {
    return exists(pattern) || !expand_glob(pattern, [](auto&, auto&) { return true; }).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::string with_rooted_selector(const std::string& pattern) {
  const std::size_t colon = pattern.rfind(':');
  if (colon == std::string::npos || colon < scheme_of(pattern).size() ||
      colon + 1 == pattern.size() ||
      pattern.find(":/", scheme_of(pattern).size()) != std::string::npos ||
      names_any_file(pattern) || !names_any_file(pattern.substr(0, colon))) {
    return pattern;
  }
  std::string rooted = pattern.substr(0, colon);
  for (std::size_t i = colon; i < pattern.size(); ++i) {
    rooted += pattern[i];
    if ((i == colon || pattern[i] == ',') && pattern[i + 1] != '/') rooted += '/';
  }
  return rooted;
}

}  // namespace mr::detail
