#include "master/master.hpp"

#include <csignal>

#include "base/text.hpp"
#include "job/settings.hpp"
#include "store/paths.hpp"

namespace mr::detail {
namespace {

using WorkerState = WorkerRegistry::State;

constexpr double checkpoint_interval = 1;
// A slow file system gets checkpoints less often.
constexpr double checkpoint_share_of_time = 0.1;
// A failed job is to end promptly. Background copies bound what this leaves unsaved.
constexpr double save_after_failure_seconds = 5;
constexpr double thaw_seconds = 2;

}  // namespace

Master::Master(const StageContext& stage, Session& session, std::uint64_t conversation,
               StatusWriter& status, std::shared_ptr<Mailbox> mailbox)
    : stage_(stage),
      session_(session),
      conversation_(conversation),
      status_(status),
      mailbox_(std::move(mailbox)),
      service_(*session.endpoint()),
      workers_(std::max<Rank>(session.size() - 1, 1), std::bind_front(&Master::send, this)),
      console_(stage.job.name, options_.quiet),
      output_(stage, status),
      files_(options_.local) {
  service_.on<ToMaster>(
      [this](ToMaster received, const Call& call) {
        received_.emplace_back(worker_of(call.from), std::move(received));
      },
      conversation);
  for (const Rank rank : session.membership().lost()) {
    workers_[worker_of(rank)].state = WorkerState::lost;
    workers_[worker_of(rank)].tally.lost = true;
  }
  if (stage.in_pipeline()) noted_ = elapsed();
}

void Master::send(std::span<const WorkerId> workers, const ToWorker& message) {
  std::vector<Rank> ranks;
  for (const WorkerId worker : workers) ranks.push_back(rank_of(worker));
  session_.send(ranks, message, conversation_);
}

void Master::on_file_thread(Work work, std::function<void(std::optional<Error>)> then) {
  writing_ = true;
  files_.run([this, work = std::move(work), then = std::move(then)] {
    std::optional<std::pair<Status, std::string>> failure;
    try {
      work();
    } catch (...) {
      failure.emplace(current_error(Status::refused).status(), current_exception_message());
    }
    mailbox_->post([this, then, failure] {
      writing_ = false;
      then(failure ? std::optional(Error(failure->first, failure->second)) : std::nullopt);
    });
  });
}

void Master::enter(Phase next, double deadline) {
  phase_ = next;
  deadline_ = deadline;
}

void Master::note_time(const char* phase) {
  const double now = elapsed();
  seconds_[phase] += now - noted_;
  seconds_["total"] += now - std::exchange(noted_, now);
}

bool Master::step() {
  const double now = clock_.now();
  if (coordinator_) coordinator_->set_time(now, elapsed(), status_.now());
  const bool news = !received_.empty();
  for (auto& [worker, received] : std::exchange(received_, {})) receive(worker, received);
  for (const auto [rank, reason] : session_.endpoint()->take_losses()) {
    lose(worker_of(rank), reason == Membership::Reason::silent ? "has stopped answering"
                          : reason == Membership::Reason::died ? "has died"
                                                               : "has left");
  }
  stop_ = std::max(stop_, stop_request());
  if (coordinator_ && phase_ < Phase::part && (news || now >= next_advance_)) {
    coordinator_->advance();
    session_.endpoint()->set_impatient(coordinator_->scheduler().is_fetching());
    next_advance_ = now + 0.02;
  }

  const Phase before = phase_;
  if (phase_ == Phase::gather) gather();
  if (phase_ == Phase::run) run();
  if (phase_ == Phase::save) save();
  if (phase_ == Phase::dismiss) dismiss();
  if (phase_ == Phase::part) part();
  return news || phase_ != before;
}

void Master::receive(WorkerId worker, ToMaster& received) {
  WorkerRegistry::Member& member = workers_[worker];
  const auto handle = [&]<class Kind>(Kind& each) {
    if constexpr (std::is_same_v<Kind, message::Hello>) {
      workers_.greet(worker, std::move(each));
      // One that comes too late for the start joins as if it had been away.
      if (coordinator_) {
        member.state = WorkerState::lost;
        workers_.send(worker, message::DropAllWork{});
      }
    } else if constexpr (std::is_same_v<Kind, message::Bye>) {
      if (phase_ < Phase::part) return lose(worker, "has left, having heard nothing from rank 0");
      member.state = WorkerState::gone;
      if (each.in_flight) session_.endpoint()->give_up_collectives();
    } else {
      if constexpr (std::is_same_v<Kind, message::Progress>) stop_ = std::max(stop_, each.stop);
      constexpr bool rejoins = std::is_same_v<Kind, message::Rejoin>;
      if (!coordinator_ || (rejoins && phase_ > Phase::run)) return;
      if (member.state == (rejoins ? WorkerState::lost : WorkerState::present))
        coordinator_->handle(worker, each);
    }
  };
  std::visit(handle, received);
}

void Master::lose(WorkerId worker, const char* how) {
  WorkerRegistry::Member& member = workers_[worker];
  if (member.state == WorkerState::lost || member.state == WorkerState::gone) return;
  member.state = WorkerState::lost;
  member.tally.lost = true;
  session_.endpoint()->give_up_collectives();
  workers_.send(worker, message::DropAllWork{});
  if (coordinator_) coordinator_->lose(worker);
  if (phase_ <= Phase::run)
    console_.warn(fmt::format("{} {}; its work goes to the others", workers_.name(worker), how));
}

Helpers Master::choose_helpers() const {
  std::vector<Rank> ranks;
  for (const auto& column : session_.world().topology().columns) {
    for (const WorkerId worker : column) {
      const WorkerRegistry::Member& member = workers_.members()[worker];
      if (session_.size() > 1 && member.state == WorkerState::present &&
          member.hello.scratch_problem.empty())
        ranks.push_back(rank_of(worker));
    }
  }
  return {*session_.endpoint(), std::move(ranks), options_.worker_timeout};
}

void Master::gather() {
  if (workers_.count(WorkerState::starting) > 0) return;
  const std::size_t present = workers_.count(WorkerState::present);
  if (stage_.problem.empty() && present == 0)
    return end_unstarted(Status::failed, lost_workers_message);
  const std::string problem = stage_.problem.empty() ? workers_.problem() : stage_.problem;
  if (!problem.empty()) return end_unstarted(Status::refused, problem);

  enter(Phase::prepare);
  resources_ = {fmt::format("{:016x}", random_number()), present,
                options_.memory != 0 ? options_.memory : workers_.default_memory(),
                stage_.first_workers != 0 ? stage_.first_workers : workers_.size(),
                choose_helpers()};
  on_file_thread([this] { output_.prepare(resources_); },
                 [this](const std::optional<Error>& error) {
                   error ? end_unstarted(error->status(), error->what()) : begin_tasks();
                 });
}

void Master::begin_tasks() {
  PreparedJob& prepared = output_.prepared();
  const JobRecord& job = prepared.job;
  const std::string& metadata = output_.metadata().path();
  for (const std::string& notice : prepared.notices) console_.warn(notice);
  workers_.send_to_all(LaunchPlan{
      resources_.token, metadata, output_.metadata().launch_directory(), resources_.memory,
      job.maps, job.reduces, job.delimiter, job.record_size, job.boundaries,
      part_suffix(stage_.job, options_), stage_.in_pipeline() ? stage_.pipeline : metadata,
      !stage_.is_last || in_store(options_.output)});
  if (!prepared.resumed)
    workers_.send(workers_.scratch_keepers(), message::CleanScratch{prepared.earlier_scratch});

  results_.emplace(job, std::move(prepared.state), prepared.lacking_files, metadata);
  Workload workload = workload_of(job, options_, resources_.memory,
                                  std::exchange(prepared.locations, {}), *results_, workers_);
  workload.collective = session_.membership().intact();
  workload.topology = session_.world().topology();
  coordinator_.emplace(job, options_, std::move(workload), *results_, workers_, console_,
                       status_.history());
  if (prepared.resumed) {
    console_.inform(fmt::format("resuming: {} of {} maps and {} of {} reduces had finished",
                                coordinator_->scheduler().maps().reused, job.maps,
                                coordinator_->scheduler().reduces().reused, job.reduces));
  }
  note_time("start");
  seconds_["map"] = seconds_["reduce"] = 0;
  next_checkpoint_ = elapsed() + checkpoint_interval;
  enter(Phase::run);
}

void Master::run() {
  const Scheduler& scheduler = coordinator_->scheduler();
  const double now = elapsed();
  note_time(scheduler.maps().done < scheduler.maps().total ? "map" : "reduce");
  if (coordinator_->failure()) return stop(Status::failed, *coordinator_->failure());
  if (scheduler.finished()) return stop(Status::done, "");
  if (output_.metadata().lease_lost()) return stop(Status::failed, "");
  if (stop_ != StopRequest::no) return stop(Status::stopped, "stopped on a signal");
  if (coordinator_->saves().wants_stop(now, results_->unsaved_bytes()))
    return stop(Status::stopped, "stopped for the time limit");
  if (coordinator_->saves().wants_save(now, results_->unsaved_bytes())) coordinator_->start_save();
  checkpoint();
  show();
  coordinator_->tell_of_retirements();
  console_.progress(now, to_tally(scheduler.maps()), to_tally(scheduler.reduces()));
}

void Master::show() {
  status_.refresh([this](Snapshot& snapshot) {
    coordinator_->describe(snapshot);
    if (phase_ != Phase::save) return;
    snapshot.phase = "save";
    snapshot.seconds_left.reset();
  });
}

void Master::checkpoint() {
  if (writing_ || !results_->changed() || elapsed() < next_checkpoint_) return;
  const auto snapshot = std::make_shared<TaskResults::Snapshot>(results_->take_snapshot(false));
  on_file_thread([this, snapshot] { output_.checkpoint(*snapshot); },
                 [this, started = elapsed()](const std::optional<Error>& error) {
                   const double pause = (elapsed() - started) / checkpoint_share_of_time;
                   next_checkpoint_ = started + std::clamp(pause, checkpoint_interval, 5.0);
                   checkpoint_failed_ |= error.has_value();
                   // JobOutput::finish gives the cause.
                   if (error && phase_ == Phase::run) stop(Status::failed, "");
                 });
}

void Master::end_unstarted(Status status, std::string message) {
  finish_ = {{status, std::move(message)}, true};
  enter(Phase::dismiss);
}

void Master::stop(Status status, std::string message) {
  finish_.outcome = {status, std::move(message)};
  if (status == Status::done) coordinator_->tell_of_retirements();
  coordinator_->halt();
  coordinator_->advance();
  enter(Phase::save, status == Status::failed ? elapsed() + save_after_failure_seconds : HUGE_VAL);
}

void Master::save() {
  const SavePolicy& saves = coordinator_->saves();
  const bool worthwhile = finish_.outcome.status != Status::done && stop_ != StopRequest::at_once &&
                          !checkpoint_failed_ && !output_.metadata().lease_lost() &&
                          elapsed() < deadline_ && !saves.out_of_time(elapsed());
  if (worthwhile) {
    if (!saves.saving() && !std::exchange(last_save_started_, true)) coordinator_->start_save();
    show();
    if (saves.saving()) return checkpoint();
  }
  if (!writing_) finish();
}

void Master::finish() {
  enter(Phase::finish);
  // What a stopped job could not copy may still be there for the next launch.
  finish_.keep_scratch = outcome().status == Status::stopped && results_->unsaved_bytes() > 0;
  note_time("finish");
  const auto report =
      std::make_shared<JobReport>(JobReport{.job = stage_.job.name,
                                            .output = options_.output,
                                            .status = outcome().status,
                                            .message = outcome().message,
                                            .memory = resources_.memory,
                                            .seconds = seconds_,
                                            .names_skipped = output_.prepared().names_skipped});
  coordinator_->describe(*report);
  report->files = results_->file_names();
  status_.freeze();
  const auto snapshot = std::make_shared<TaskResults::Snapshot>(results_->take_snapshot(true));
  on_file_thread(
      [=, this] { finish_.keep_scratch |= output_.finish(*snapshot, *report); },
      [=, this](const std::optional<Error>& /*error*/) {
        finish_.outcome = {report->status, report->message, report->counters, to_json(*report)};
        if (report->status == Status::done && !stage_.in_pipeline()) {
          report->seconds["total"] = elapsed();
          console_.inform(to_summary(*report));
        }
        enter(Phase::dismiss);
      });
}

void Master::dismiss() {
  if (coordinator_ && !coordinator_->scheduler().shuffle().is_collective())
    session_.endpoint()->give_up_collectives();
  if (!finish_.keep_scratch) {
    // A lost worker cannot clean up after itself.
    const bool all = workers_.count(WorkerState::lost) > 0;
    workers_.send(workers_.scratch_keepers(),
                  message::CleanScratch{output_.prepared().earlier_scratch, all});
  }
  message::Finish finish = finish_;
  finish.outcome.report = report_for_workers(finish.outcome.report, session_.all_need_report);
  workers_.send_to_all(finish);
  // A worker that was only frozen then leaves by itself.
  bool thawing = false;
  for (WorkerId worker = 0; worker < workers_.size(); ++worker) {
    if (workers_[worker].state == WorkerState::lost)
      thawing |= session_.signal(rank_of(worker), SIGCONT);
  }
  enter(Phase::part, thawing ? elapsed() + thaw_seconds : 0);
}

void Master::part() {
  if (workers_.count(WorkerState::present) > 0) return;
  if (workers_.count(WorkerState::lost) == 0 || elapsed() >= deadline_) enter(Phase::done);
}

}  // namespace mr::detail
