#pragma once

#include <mutex>

#include "table/protocol.hpp"

namespace mr::detail::tables {

// The tablets of METADATA that this rank serves, and perhaps the root tablet. They tell only where
// tablets are in this launch, so they are kept in memory, and the master writes each one whole. Any
// thread may call.
class MetadataTablets {
 public:
  Reply answer(of_server::SetLocations set) {
    const std::lock_guard lock(mutex_);
    if (set.fence < fence_) return {Fault::expired, "another master has been elected"};
    fence_ = set.fence;
    tablets_[set.tablet] = std::move(set.rows);
    return {};
  }

  Reply answer(const of_server::Locate& locate) {
    constexpr std::size_t most = 64;
    const std::lock_guard lock(mutex_);
    const auto tablet = tablets_.find(locate.tablet);
    if (tablet == tablets_.end()) return elsewhere();
    const auto& rows = tablet->second;
    auto row = rows.upper_bound(locate.key);
    if (row != rows.begin()) --row;
    of_server::Locate::Answer found;
    for (; row != rows.end() && found.size() < most; ++row) found.emplace_back(*row);
    return {{}, to_bytes(found)};
  }

 private:
  std::mutex mutex_;
  std::int64_t fence_ = 0;
  std::map<std::optional<std::string>, std::map<std::string, TabletLocation>> tablets_;
};

}  // namespace mr::detail::tables
