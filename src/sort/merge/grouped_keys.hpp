#pragma once

#include <optional>
#include <span>
#include <string>

#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// How the keys of one partition are grouped.
struct Grouping {
  Grouper group;
  Partitioner partition;  // the user's, if any; see RunSorter::write_witnesses
  std::uint32_t partitions = 1;
  std::uint32_t self = 0;

  // Where a key belongs. One that belongs elsewhere is only a witness, and is not reduced.
  std::uint32_t home_of(const Pair& pair) const;
};

// Secondary sort: makes one group of the neighbouring keys for which `group` gives the same.
class GroupedKeys final : public KeyGroups {
 public:
  // `skipped` holds, in order, the numbers of the groups to pass over; the first is 1.
  GroupedKeys(KeyGroups& keys, Grouping grouping, Probe& probe,
              std::span<const std::uint64_t> skipped);

  bool next_key() override;
  bool next_value() override;
  std::uint64_t keys() const { return groups_; }
  // False if all groups came in one order, rising or falling, which proves that none came twice.
  bool may_have_split() const { return (rose_ && fell_) || homes_differed_; }

 private:
  bool next_inner_key();
  bool is_witness();
  bool differs_from(const std::string& group);

  KeyGroups& keys_;
  Grouping grouping_;
  Probe& probe_;
  std::span<const std::uint64_t> skipped_;
  std::string this_group_;
  std::string next_group_;
  std::string first_key_;
  Pair subject_;
  std::uint64_t groups_ = 0;
  bool in_group_ = false;
  bool next_is_ready_ = false;
  bool rose_ = false;
  bool fell_ = false;
  bool homes_differed_ = false;
  std::optional<std::uint32_t> last_home_;  // of the last key, a witness or not
  std::string last_group_;
};

}  // namespace mr::detail
