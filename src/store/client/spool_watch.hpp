#pragma once

#include <future>
#include <optional>

#include "store/client/client.hpp"

namespace mr::detail::chunks {

// A task writes its output to the spool with plain calls, which nothing else would see hang. This
// is for a worker's main thread, and never waits.
class SpoolWatch {
 public:
  // Why the spool cannot be used, if its disk hangs. It tries the disk while `work_stands_still`.
  std::optional<std::string> problem(double now, bool work_stands_still);

 private:
  std::shared_ptr<Client> client_ = std::static_pointer_cast<Client>(mounted_volume());
  std::future<void> trial_;
  double tried_at_ = 0;
};

}  // namespace mr::detail::chunks
