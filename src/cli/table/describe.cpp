#include "cli/table/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace mr::detail {
namespace {

// As --family takes them.
std::string rules_text(const Family& family) {
  std::string text =
      family.versions == 0 ? "versions=all" : fmt::format("versions={}", family.versions);
  for (const auto& [seconds, unit] : {std::pair(86400U, 'd'), {3600, 'h'}, {60, 'm'}, {1, 's'}}) {
    if (family.age == 0 || family.age % seconds != 0) continue;
    text += fmt::format(",age={}{}", family.age / seconds, unit);
    break;
  }
  return family.compressed ? text : text + ",compression=none";
}

}  // namespace

std::string to_text(const tables::TableUse& use) {
  std::string text = fmt::format("{}: {} of up to {}\n", use.schema.name,
                                 counted(static_cast<std::int64_t>(use.tablets), "tablet"),
                                 format_bytes(use.schema.tablet_size));
  std::size_t width = 6;
  for (const tables::FamilyUse& family : use.families)
    width = std::max(width, family.schema.rules.name.size());
  const auto add_line = [&](const auto&... fields) {
    text += fmt::format("{1:<{0}}  {2:>10}  {3:>8}  {4:>16}  {5:>14}  {6}", width, fields...);
  };
  add_line("family", "disk", "SSTables", "memory: memtable", "memory: index", "rules\n");
  for (const auto& [schema, sstables, disk, memtable, index] : use.families) {
    add_line(schema.rules.name, format_bytes(disk), sstables, format_bytes(memtable),
             format_bytes(index), rules_text(schema.rules));
    if (!schema.readers.empty())
      text += fmt::format("; read by {}", fmt::join(schema.readers, ", "));
    if (!schema.writers.empty())
      text += fmt::format("; written by {}", fmt::join(schema.writers, ", "));
    text += '\n';
  }
  return text;
}

std::string to_json(const tables::TableUse& use) {
  using nlohmann::ordered_json;
  ordered_json families = ordered_json::object();
  for (const auto& [schema, sstables, disk, memtable, index] : use.families) {
    families[schema.rules.name] = {{"versions", schema.rules.versions},
                                   {"age", schema.rules.age},
                                   {"compressed", schema.rules.compressed},
                                   {"readers", schema.readers},
                                   {"writers", schema.writers},
                                   {"sstables", sstables},
                                   {"disk_bytes", disk},
                                   {"memtable_bytes", memtable},
                                   {"index_bytes", index}};
  }
  return ordered_json{{"name", use.schema.name},
                      {"tablet_size", use.schema.tablet_size},
                      {"tablets", use.tablets},
                      {"servers", use.servers},
                      {"families", families}}
             .dump(2) +
         '\n';
}

}  // namespace mr::detail
