#include "store/client/spool_watch.hpp"

#include "base/executor.hpp"

namespace mr::detail::chunks {

std::optional<std::string> SpoolWatch::problem(double now, bool work_stands_still) {
  constexpr double seconds_between_trials = 1;
  if (work_stands_still && now - tried_at_ >= seconds_between_trials &&
      (!trial_.valid() || is_ready(trial_))) {
    tried_at_ = now;
    trial_ = run_detached([client = client_] { client->on_own_disk(&Disk::try_spool); });
  }
  return client_->disk().watchdog().problem();
}

}  // namespace mr::detail::chunks
