#include "sort/merge/grouped_keys.hpp"

namespace mr::detail {

std::uint32_t Grouping::home_of(const Pair& pair) const {
  if (!partition) return self;
  const auto home = static_cast<std::uint32_t>(partition(pair.key(), partitions));
  if (home != self && pair.value_size != 0) {
    throw Error(Status::failed,
                "the partition function gave two answers for one key, so it cannot keep a group "
                "of group_by together");
  }
  return home;
}

GroupedKeys::GroupedKeys(KeyGroups& keys, Grouping grouping, Probe& probe,
                         std::span<const std::uint64_t> skipped)
    : keys_(keys), grouping_(std::move(grouping)), probe_(probe), skipped_(skipped) {
  first_ = &subject_;
  probe.look_at(&subject_);
}

inline bool GroupedKeys::differs_from(const std::string& group) {
  const int order = next_group_.compare(group);
  rose_ |= order > 0;
  fell_ |= order < 0;
  return order != 0;
}

bool GroupedKeys::is_witness() {
  const std::uint32_t home = grouping_.home_of(keys_.current());
  if (last_home_ && !differs_from(last_group_)) homes_differed_ |= home != last_home_;
  last_group_ = next_group_;
  last_home_ = home;
  return home != grouping_.self;
}

bool GroupedKeys::next_inner_key() {
  do {
    if (!keys_.next_key()) return false;
    probe_.reach(groups_);  // in place of the count of keys
    probe_.beat();
    grouping_.group(keys_.current().key(), next_group_);
  } while (grouping_.partition && is_witness());
  return true;
}

bool GroupedKeys::next_value() {
  if (!in_group_) return false;
  if (!keys_.next_value()) {
    in_group_ = false;
    if (!next_inner_key()) return false;
    next_is_ready_ = differs_from(this_group_);
    if (next_is_ready_) return false;
    in_group_ = true;
  }
  current_ = keys_.current();
  return true;
}

bool GroupedKeys::next_key() {
  while (true) {
    while (in_group_) next_value();
    if (!next_is_ready_ && !next_inner_key()) return false;
    next_is_ready_ = false;
    in_group_ = true;
    this_group_.swap(next_group_);
    current_ = keys_.current();
    first_key_ = current_.key();
    subject_ = {first_key_.data(), nullptr, current_.key_size, 0};
    probe_.reach(++groups_);
    if (skipped_.empty() || skipped_.front() != groups_) return true;
    skipped_ = skipped_.subspan(1);
  }
}

}  // namespace mr::detail
