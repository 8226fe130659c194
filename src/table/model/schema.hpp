// A table's families, and who may use them.
#pragma once

#include <set>

#include "base/wire.hpp"
#include "mr/table.hpp"

namespace mr {

template <class Archive>
void serialize(Archive& archive, Family& family, unsigned /*version*/) {
  detail::visit_each(archive, family.name, family.versions, family.age, family.compressed);
}
template <class Archive>
void serialize(Archive& archive, RowRange& range, unsigned /*version*/) {
  detail::visit_each(archive, range.start, range.end);
}

namespace detail::tables {

using FamilyId = std::uint64_t;  // never used twice in a database

struct FamilySchema {
  Family rules;
  FamilyId id = 0;
  std::set<std::string> readers;  // roles
  std::set<std::string> writers;
  MR_FIELDS(rules, id, readers, writers)

  // No role is the owner.
  bool lets_read(const std::string& role) const { return role.empty() || readers.contains(role); }
  bool lets_write(const std::string& role) const { return role.empty() || writers.contains(role); }
  // Cells before this time have expired.
  Timestamp oldest(Timestamp now) const {
    return rules.age == 0 ? 0 : now - static_cast<Timestamp>(rules.age) * 1'000'000;
  }
};

struct Schema {
  std::string name;
  std::uint64_t tablet_size = 0;
  std::vector<FamilySchema> families;  // by name
  std::uint64_t last_load = 0;         // the fingerprint of that job
  MR_FIELDS(name, tablet_size, families, last_load)

  const FamilySchema* find(std::string_view family) const;
  // Refuses one that the table lacks.
  const FamilySchema& at(std::string_view family) const;
  // The same for the family of a column, and refuses a column that is not family:qualifier.
  const FamilySchema& family_of(std::string_view column) const;
  [[noreturn]] void deny(const std::string& role, const char* verb,
                         const FamilySchema& family) const;
};

// Of a table, a family or a role.
void require_name(const char* kind, std::string_view name);
[[noreturn]] void refuse_absent_table(const std::string& name);

}  // namespace detail::tables
}  // namespace mr
