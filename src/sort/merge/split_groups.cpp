#include "sort/merge/split_groups.hpp"

#include <fmt/format.h>

#include <optional>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "sort/collect/pair_collector.hpp"
#include "sort/merge/merge_passes.hpp"

namespace mr::detail {
namespace {

// A longer group ends in its checksum, and a longer key is not shown.
constexpr std::size_t longest_sorted = KiB;

// Where a group starts, or a witness of it.
struct Sighting {
  std::uint32_t home = 0;
  std::optional<std::string> key;
  MR_FIELDS(home, key)
};

Location sort_sightings(Merger& keys, const Grouping& grouping, const Budget& budget,
                        SpillFile& file, Probe& probe) {
  const auto sightings = std::make_unique<PairCollector>(budget);
  sightings->open({.probe = &probe}, file);
  std::string group;
  std::optional<std::string> open_group;
  while (keys.next_key()) {
    const std::string_view key = keys.current().key();
    grouping.group(key, group);
    if (group.size() > longest_sorted) {
      group.replace(longest_sorted, std::string::npos, std::to_string(checksum(group)));
    }
    Sighting sighting{grouping.home_of(keys.current())};
    if (sighting.home == grouping.self) {
      if (group == open_group) continue;
      open_group = group;
    }
    if (key.size() <= longest_sorted) sighting.key = key;
    sightings->add<false, false>(group, to_bytes(sighting));
  }
  return sightings->seal();
}

}  // namespace

void require_whole_groups(std::span<const Segment> segments, const Grouping& grouping,
                          const Budget& budget, MergeBuffers& buffers, const SpillSpace& space,
                          const std::string& name, Probe& probe,
                          const std::function<std::string(std::string_view key)>& show) {
  SpillFile file(space, name);
  std::optional<Merger> merger(std::in_place, segments, budget, buffers, probe);
  // The sort runs beside a merge, so it gets half of its usual memory.
  const Location sorted = sort_sightings(*merger, grouping, {budget.total / 2}, file, probe);
  file.close();
  merger.reset();

  ReadCache cache;
  const MergeInput input(OutputIndex({}, sorted, cache).segments_of(0), budget, buffers, space,
                         name, probe);
  Merger groups(input.segments(), budget, buffers, probe);
  while (groups.next_key()) {
    const auto first = from_bytes<Sighting>(groups.current().value());
    while (groups.next_value()) {
      const auto other = from_bytes<Sighting>(groups.current().value());
      if (other.home == first.home && other.home != grouping.self) continue;
      const std::string keys =
          first.key && other.key
              ? fmt::format("the keys {} and {}", show(*first.key), show(*other.key))
              : "two long keys";
      if (other.home == first.home) {
        throw Fatal(fmt::format(
            "group_by puts {} in one group, but a key of another group sorts between them; the "
            "group must be the leading part of the key, so put what it is made from first",
            keys));
      }
      throw Fatal(fmt::format(
          "group_by puts {} in one group, but the partition function sends them to the partitions "
          "{} and {}; make that function depend on the group alone",
          keys, first.home, other.home));
    }
  }
}

}  // namespace mr::detail
