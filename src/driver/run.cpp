#include "mr/run.hpp"

#include "base/clock.hpp"
#include "output/allocation.hpp"
#include "driver/launch.hpp"
#include "rpc/callers_world.hpp"

namespace mr {

Report run(const AnyJob& job, const Options& options, MPI_Comm comm) {
  using namespace detail;
  const double started = steady_seconds();
  std::optional<SignalScope> stops;
  if (options.handle_signals) stops.emplace(SignalScope::Kind::stops);

  World world = callers_world(comm, "mr::run");
  RunContext context{world, started};
  Ending ending = launch(job, options, context);
  if (context.intact) world.close();
  if (ending.status == Status::refused) tell_launcher("refused");
  if (ending.status != Status::done) throw Error(ending.status, ending.message);
  return {{ending.counters.begin(), ending.counters.end()}, std::move(ending.report)};
}

}  // namespace mr
