#include "mr/run.hpp"

#include "base/clock.hpp"
#include "driver/launch.hpp"
#include "job/launcher_protocol.hpp"
#include "rpc/callers_world.hpp"
#include "task/signals.hpp"

namespace mr {

Report run(const AnyJob& job, const Options& options, MPI_Comm comm) {
  using namespace detail;
  const double started = steady_seconds();
  std::optional<SignalScope> stops;
  if (options.handle_signals) stops.emplace(SignalScope::Kind::stops);

  World world = callers_world(comm, "mr::run");
  Session session(world, job.name, started, Options{}.worker_timeout);
  session.all_need_report = true;
  JobOutcome outcome = launch(job, options, session);
  if (outcome.status == Status::refused) tell_launcher("refused");
  if (outcome.status != Status::done) throw Error(outcome.status, outcome.message);
  return {{outcome.counters.begin(), outcome.counters.end()}, std::move(outcome.report)};
}

}  // namespace mr
