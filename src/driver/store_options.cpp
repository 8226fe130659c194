#include "driver/store_options.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <csignal>

namespace mr::detail {

chunks::MountOptions store_options(RunContext& context, const std::string& name,
                                   const std::string& store, double timeout, double time_limit) {
  chunks::MountOptions options{store, timeout};
  options.notice = [name](const std::string& text) { print_lines(name, text); };
  // The rest is for the ranks to end.
  if (time_limit > 0)
    options.deadline = context.started + time_limit - std::clamp(time_limit / 10, 0.5, 20.0);
  options.wake = [&context](chunks::Rank rank) {
    const auto known = context.processes.find(rank - 1);
    return context.owns_process && known != context.processes.end() && known->second.is_here() &&
           kill(static_cast<pid_t>(known->second.pid), SIGCONT) == 0;
  };
  options.on_closed = [&context](bool intact, const std::vector<chunks::Rank>& lost) {
    context.intact &= intact;
    for (const chunks::Rank rank : lost) {
      if (rank == 0) context.lost_master = true;
      if (context.world.rank() == 0) context.lost.insert(rank - 1);
    }
  };
  return options;
}

}  // namespace mr::detail
