#include "table/model/schema.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail::tables {

const FamilySchema* Schema::find(std::string_view family) const {
  const auto found =
      std::ranges::find_if(families, [&](auto& each) { return each.rules.name == family; });
  return found == families.end() ? nullptr : &*found;
}

const FamilySchema& Schema::at(std::string_view family) const {
  if (const FamilySchema* const found = find(family)) return *found;
  std::string known;
  for (const FamilySchema& each : families) known += (known.empty() ? "" : ", ") + each.rules.name;
  refuse(
      fmt::format("the table {} has no family {}; it has {}", quote(name), excerpt(family), known));
}

const FamilySchema& Schema::family_of(std::string_view column) const {
  const std::size_t colon = column.find(':');
  if (colon == std::string_view::npos)
    refuse("the column " + excerpt(column) + " has no colon; write it as family:qualifier");
  return at(column.substr(0, colon));
}

void Schema::deny(const std::string& role, const char* verb, const FamilySchema& family) const {
  refuse(fmt::format("the role {} may not {} the family {} of the table {}; see table grant",
                     quote(role), verb, quote(family.rules.name), quote(name)));
}

void require_name(const char* kind, std::string_view name) {
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  if (name.empty() || name.size() > 64 ||
      name.find_first_not_of(allowed) != std::string_view::npos || name[0] == '.' ||
      name[0] == '-') {
    refuse(
        fmt::format("{} cannot name a {}; use up to 64 letters, digits, _, - and ., and start "
                    "with neither of the last two",
                    excerpt(name), kind));
  }
}

void refuse_absent_table(const std::string& name) {
  refuse("there is no table " + excerpt(name) + "; see table ls, or make it with table create");
}

}  // namespace mr::detail::tables
