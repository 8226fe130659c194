#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/executor.hpp"

namespace mr::detail {

// The right to change an OUT or a store, held as a directory in `place`. A launch makes changes
// only by renaming out of that directory or into it. A successor takes the directory away, after
// which every such rename fails; so even a frozen master that wakes can change nothing.
class Lease {
 public:
  // Waits until any earlier launch is seen to be dead, and refuses if one lives. What that launch
  // had staged is afterwards somewhere below directory(). A successor may take this launch for
  // dead after `quiet_seconds` without a sign of life. A refusal says `busy`, who, and `advice`.
  Lease(const std::string& place, const std::string& token, double quiet_seconds,
        const std::string& busy, const std::string& advice);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  // Removes the directory.
  ~Lease();

  const std::string& directory() const { return directory_; }
  // Any thread may ask. It may lag by a moment.
  bool lost() const { return lost_; }

 private:
  void write_beat();
  void release() noexcept;

  std::string directory_;
  std::string owner_;
  std::uint64_t beats_ = 0;
  std::atomic<bool> lost_{false};
  std::unique_ptr<Ticker> ticker_;
};

// Waits for a sign of life, for as long as the holder has promised one.
bool lease_is_held(const std::string& place);

// Ends the leases there at once, for a caller that knows their holder to be dead.
void fence_launches(const std::string& place);

}  // namespace mr::detail
