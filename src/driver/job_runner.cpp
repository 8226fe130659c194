#include "driver/job_runner.hpp"

#include "base/deferred_writes.hpp"
#include "base/text.hpp"
#include "job/identity.hpp"
#include "job/settings.hpp"
#include "master/master.hpp"
#include "output/store_committer.hpp"
#include "rpc/keep_forever.hpp"
#include "table/job/active_job.hpp"
#include "task/signals.hpp"
#include "worker/worker.hpp"

namespace mr::detail {

namespace {

void run_in_place_of(JobSpec& job, JobSpec other) {
  other.name = job.name;
  other.program = job.program;
  job = std::move(other);
}

}  // namespace

StageContext resolve_job(JobSpec job, Options options, std::size_t stage, bool ends_in_table,
                         Form form) {
  const bool is_stage = stage != 0;
  std::string problem;
  try {
    // What a chooser names holds for any choice. An earlier form names its own, as it did then.
    const auto side_data = job.choose ? job.side_data : decltype(job.side_data){};
    if (job.choose) run_in_place_of(job, job.choose(options));
    if (form == Form::earlier) run_in_place_of(job, *job.earlier_form);
    job.side_data.insert(job.side_data.end(), side_data.begin(), side_data.end());
    take_compression_from_suffix(job, options);
    check_options(job, options, is_stage);
    check_store_options(job, options, is_stage);
    if (options.db.empty() && tables::names_tables(job, options))
      refuse(
          "name the database with --db or $MRAPP_DB; for a file named table:..., write "
          "./table:...");
    if (!job.stages)
      tables::adapt_to_tables(job, options, ends_in_table || tables::is_table(options.output),
                              stage);
  } catch (...) {
    if (!(options.worker_timeout >= 0.5)) options.worker_timeout = Options{}.worker_timeout;
    problem = current_exception_message();
  }
  return {.job = std::move(job),
          .options = std::move(options),
          .problem = std::move(problem),
          .number = stage};
}

bool JobRunner::began_in_earlier_form(const StageContext& stage,
                                      const std::function<std::optional<JobRecord>()>& load) {
  if (!stage.problem.empty() || !stage.job.earlier_form || stage.options.overwrite) return false;
  return session_.run_on_rank0([&] {
    try {
      const auto stored = load();
      return stored && !has_form_of(*stored, stage.job) &&
             has_form_of(*stored, *stage.job.earlier_form);
    } catch (const std::runtime_error&) {
      return false;  // the planner meets it too, and says what to do
    }
  });
}

JobOutcome JobRunner::run(const StageContext& stage) {
  using Activity = RpcEndpoint::Activity;
  const SignalScope crashes(SignalScope::Kind::crashes);
  const auto mailbox = std::make_shared<Mailbox>();
  const std::uint64_t conversation = session_.start_conversation();
  std::optional<Master> master;
  std::shared_ptr<Worker> worker;
  if (session_.rank() == 0) master.emplace(stage, session_, conversation, status_, mailbox);
  if (session_.rank() != 0 || session_.size() == 1)
    worker =
        std::make_shared<Worker>(stage, session_, conversation, !dismantle_idle_workers(), mailbox);

  const auto step = [&] {
    bool busy = worker && !worker->outcome() && worker->step();
    if (master && !master->done()) busy |= master->step();
    if ((!master || master->done()) && (!worker || worker->outcome())) return Activity::finished;
    return busy                               ? Activity::busy
           : worker && worker->is_expecting() ? Activity::expecting
                                              : Activity::idle;
  };
  session_.endpoint()->run(step, mailbox);

  JobOutcome outcome = master ? master->outcome() : worker->outcome().value_or(JobOutcome{});
  if (!worker) return outcome;
  const bool busy = !worker->idle();
  finished_.push_back({stage.job.name, std::move(worker), mailbox, busy});
  const bool goes_on = !stage.is_last && outcome.status == Status::done && busy;
  wait_for_workers(goes_on ? stage.options.worker_timeout / 2 : 0);
  return outcome;
}

// True if none is left.
bool JobRunner::dismantle_idle_workers() {
  finished_.remove_if([](const Finished& each) {
    if (!each.worker->idle()) return false;
    each.mailbox->clear();  // what is in it points into the worker
    if (each.was_busy) each.worker->remove_scratch();
    return true;
  });
  return finished_.empty();
}

// Only for the last of them: the earlier ones have had their time.
void JobRunner::wait_for_workers(double seconds) {
  const double began = steady_seconds();
  bool told = false;
  session_.endpoint()->run_until([&] {
    if (dismantle_idle_workers() || finished_.back().worker->crashed()) return true;
    if (steady_seconds() - began > 1 && !std::exchange(told, true))
      print_lines(finished_.back().job,
                  "the job has ended; waiting for a cancelled task to return");
    return steady_seconds() - began >= seconds;
  });
}

JobRunner::~JobRunner() {
  while (!finished_.empty()) {
    wait_for_workers(session_.owns_processes() ? 0 : HUGE_VAL);
    if (finished_.empty()) break;
    session_.threads_left = true;
    keep_forever(finished_.back().worker);
    finished_.pop_back();
  }
  if (!session_.owns_processes()) DeferredWrites::forget_task();
}

}  // namespace mr::detail
