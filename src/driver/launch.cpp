#include "driver/launch.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "base/fs/volume.hpp"
#include "base/text.hpp"
#include "driver/pipeline.hpp"
#include "driver/run_on_rank0.hpp"
#include "driver/store_options.hpp"
#include "job/settings.hpp"
#include "master/master.hpp"
#include "output/allocation.hpp"
#include "rpc/keep_forever.hpp"
#include "store/mount.hpp"
#include "task/signals.hpp"
#include "worker/worker.hpp"

namespace mr::detail {
namespace {

// MPI cannot wake a sleeper, so a rank naps between looks: briefly after news, longer when idle.
constexpr double shortest_nap = 20e-6;
constexpr double longest_nap = 2e-3;
constexpr double longest_nap_in_round = 200e-6;

void serve(Master* master, Worker* worker, Mailbox& mailbox, chunks::RpcEndpoint* store) {
  if (store != nullptr) store->set_waker([&mailbox] { mailbox.post([] {}); });
  double nap = shortest_nap;
  while ((master != nullptr && !master->done()) || (worker != nullptr && !worker->outcome())) {
    bool busy = mailbox.run_posted();
    if (worker != nullptr && !worker->outcome()) busy |= worker->step();
    if (master != nullptr && !master->done()) busy |= master->step();
    if (store != nullptr) busy |= store->poll();
    if (busy) {
      nap = shortest_nap;
      continue;
    }
    mailbox.wait(nap);
    const bool moving =
        (worker != nullptr && worker->in_round()) || (store != nullptr && store->lively());
    nap = std::min(nap * 1.5, moving ? longest_nap_in_round : longest_nap);
  }
  if (store != nullptr) store->set_waker({});
}

// Waits up to `patience` seconds for the worker's threads. False if it has to be left in place,
// with one that cannot be joined.
bool dismantle(std::shared_ptr<Worker> worker, Mailbox& mailbox, const std::string& name,
               double patience, chunks::RpcEndpoint* store) {
  worker->close_link();
  const bool busy = !worker->idle();
  for (int waited = 0; !worker->idle(); ++waited) {
    if (worker->crashed() || waited >= 100 * patience) {
      keep_forever(std::move(worker));
      return false;
    }
    if (waited == 100)
      print_lines(name, "the job has ended; waiting for a cancelled task to return");
    if (store != nullptr) store->poll();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  mailbox.clear();  // what is in it points into the worker
  if (busy) worker->remove_scratch();
  return true;
}

JobOutcome run_resolved(const JobSpec& job, const Options& options, const std::string& problem,
                        RunContext& context) {
  return job.stages && problem.empty() ? run_stages(job, options, context)
                                       : run_job(job, options, problem, context);
}

JobOutcome run_unless_finished(const JobSpec& job, Options options, const std::string& problem,
                               RunContext& context) {
  if (!problem.empty() || !in_store(options.output))
    return run_resolved(job, options, problem, context);
  try {
    const auto earlier = from_bytes<Earlier>(run_on_rank0(
        context, options.worker_timeout, [&] { return to_bytes(check_earlier_result(options)); }));
    if (earlier == Earlier::whole) {
      if (context.speaks())
        print_lines(job.name, "the job in " + quote(options.output) + " had finished");
      return {};
    }
    options.overwrite |= earlier == Earlier::gone;
  } catch (const Error& error) {
    return {error.status(), error.what()};
  }
  return run_resolved(job, options, problem, context);
}

JobOutcome run_with_store(const JobSpec& job, const Options& options, const std::string& problem,
                          RunContext& context) {
  std::optional<chunks::Mount> mount;
  try {
    mount.emplace(context.world, store_options(context, job.name, options.store,
                                               options.worker_timeout, options.time_limit));
  } catch (const Error& error) {
    return {error.status(), error.what()};
  }
  context.store = &mount->board();
  JobOutcome outcome = run_unless_finished(job, options, problem, context);
  chunks::of_master::Leave leave{.hurry = outcome.status == Status::stopped};
  if (outcome.status != Status::done) leave.failure = {outcome.status, ""};
  mount->close(leave);
  context.store = nullptr;
  return outcome;
}

}  // namespace

std::string resolve_job(JobSpec& job, Options& options, bool is_stage) {
  try {
    if (job.choose) {
      JobSpec chosen = job.choose(options);
      chosen.name = job.name;
      chosen.program = job.program;
      chosen.side_data.insert(chosen.side_data.end(), job.side_data.begin(), job.side_data.end());
      job = std::move(chosen);
    }
    check_options(job, options, is_stage);
    return {};
  } catch (...) {
    if (!(options.worker_timeout >= 0.5)) options.worker_timeout = Options{}.worker_timeout;
    return current_exception_message();
  }
}

JobOutcome launch(JobSpec job, Options options, RunContext& context) {
  context.name = job.name;
  if (options.local && context.world.size() > 1) {
    if (!options.store.empty())
      return {Status::refused, "--local with --store needs one process; leave out the launcher"};
    if (context.world.rank() != 0) return from_bytes<JobOutcome>(context.world.broadcast({}));
    World alone;
    RunContext own{alone, context.started, context.owns_process};
    JobOutcome outcome = launch(std::move(job), std::move(options), own);
    context.world.broadcast(to_bytes(outcome));
    return outcome;
  }
  const std::string problem = resolve_job(job, options, false);
  if (context.world.rank() == 0 && problem.empty() && is_carried_on(options))
    options.overwrite = false;
  return (options.store.empty() ? run_resolved : run_with_store)(job, options, problem, context);
}

JobOutcome run_job(const JobSpec& job, const Options& options, const std::string& problem,
                   RunContext& context) {
  World& world = context.world;
  const bool alone = world.size() == 1;
  const SignalScope crashes(SignalScope::Kind::crashes);

  const auto mailbox = std::make_shared<Mailbox>();
  std::unique_ptr<Link> masters_link;
  std::unique_ptr<Link> workers_link;
  if (alone) {
    std::tie(masters_link, workers_link) = make_loopback();
  } else {
    (world.rank() == 0 ? masters_link : workers_link) = world.make_link();
  }
  std::unique_ptr<Master> master;
  std::shared_ptr<Worker> worker;
  if (masters_link) {
    master = std::make_unique<Master>(job, options, problem, context, std::move(masters_link),
                                      alone ? 1 : world.size() - 1, mailbox);
  }
  if (workers_link) {
    worker = std::make_shared<Worker>(job, options, problem,
                                      context.threads_left && !context.pipeline.empty(),
                                      alone ? 0 : world.rank() - 1, std::move(workers_link),
                                      alone ? MPI_COMM_NULL : world.workers(), mailbox);
  }
  serve(master.get(), worker.get(), *mailbox, context.store);

  JobOutcome outcome = master ? master->outcome() : worker->outcome().value_or(JobOutcome{});
  if (!master) {
    context.intact &= worker->intact();
    context.lost_master = worker->lost_master();
  }
  // Before another stage, as long as can be without being taken for dead.
  const bool goes_on = context.more_stages && outcome.status == Status::done;
  const double patience = !context.owns_process ? HUGE_VAL
                          : goes_on             ? options.worker_timeout / 2
                                                : 0;
  if (worker)
    context.threads_left |=
        !dismantle(std::move(worker), *mailbox, job.name, patience, context.store);
  return outcome;
}

}  // namespace mr::detail
