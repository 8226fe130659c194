// The master up to the end of the tasks. The rest is in master_ending.cpp.
#include "master/master.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "job/settings.hpp"
#include "output/checkpoint_files.hpp"

namespace mr::detail {
namespace {

constexpr double checkpoint_interval = 1;
// A slow file system gets checkpoints less often.
constexpr double checkpoint_share_of_time = 0.1;

std::string part_suffix(const JobSpec& job, const Options& options) {
  return std::string(job.writer.extension) + (options.compress.empty()     ? ""
                                              : options.compress == "gzip" ? ".gz"
                                                                           : ".zst");
}

}  // namespace

Master::Master(JobSpec job, Options options, std::string problem, RunContext& context,
               std::unique_ptr<Link> link, std::uint32_t workers, std::shared_ptr<Mailbox> mailbox)
    : job_(std::move(job)),
      options_(std::move(options)),
      problem_(std::move(problem)),
      context_(context),
      mailbox_(std::move(mailbox)),
      workers_(std::move(link), workers, options_.worker_timeout),
      console_(job_.name, options_.quiet),
      output_(options_.output, !context.pipeline.empty() ? context.stage_directory
                               : problem_.empty()
                                   ? metadata_directory(options_.output, options_.store)
                                   : ""),
      files_(options_.local) {
  for (const WorkerId worker : context.lost) {
    workers_[worker].state = WorkerRegistry::State::lost;
    workers_[worker].tally.lost = true;
  }
  for (const auto& [worker, process] : context.processes) workers_[worker].hello.process = process;
  if (!context.pipeline.empty()) noted_ = elapsed();
}

void Master::on_file_thread(Work work, std::function<void(std::exception_ptr)> then) {
  writing_ = true;
  files_.run([this, work = std::move(work), then = std::move(then)] {
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    mailbox_->post([this, then, failure = std::move(failure)] {
      writing_ = false;
      then(failure);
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
  if (coordinator_) coordinator_->set_time(now, elapsed());
  const auto deliveries = workers_.poll(now);
  for (const auto& delivery : deliveries) receive(delivery);
  for (const WorkerId worker : workers_.check(now)) lose(worker, "has stopped answering");
  stop_ = std::max(stop_, stop_request());

  if (coordinator_ && phase_ < Phase::part && (!deliveries.empty() || now >= next_advance_)) {
    coordinator_->advance();
    next_advance_ = now + 0.02;
  }
  const Phase before = phase_;
  if (phase_ == Phase::gather) gather();
  if (phase_ == Phase::run) run();
  if (phase_ == Phase::save) save();
  if (phase_ == Phase::drain) drain();
  if (phase_ == Phase::part) part();
  if (phase_ == Phase::release && (!workers_.sending() || elapsed() > deadline_))
    enter(Phase::done);
  return !deliveries.empty() || phase_ != before;
}

void Master::receive(const Link::Delivery& delivery) {
  const WorkerId worker = delivery.peer;
  if (!delivery.message) return lose(worker, "has died");
  WorkerRegistry::Member& member = workers_[worker];
  const auto handle = [&]<class Kind>(Kind& received) {
    if constexpr (std::is_same_v<Kind, message::Hello>) {
      context_.processes[worker] = received.process;
      workers_.greet(worker, std::move(received));
      // One that comes too late for the start joins as if it had been away.
      if (coordinator_) {
        member.state = WorkerRegistry::State::lost;
        workers_.send(worker, message::DropAllWork{});
      }
    } else if constexpr (std::is_same_v<Kind, message::Bye>) {
      if (phase_ < Phase::part) return lose(worker, "has left, having heard nothing from rank 0");
      member.state = WorkerRegistry::State::gone;
      context_.intact &= !received.in_flight;
    } else {
      if constexpr (std::is_same_v<Kind, message::Heartbeat>)
        stop_ = std::max(stop_, received.stop);
      if (std::is_same_v<Kind, message::Rejoin> && phase_ > Phase::run) return;
      const auto expected = std::is_same_v<Kind, message::Rejoin> ? WorkerRegistry::State::lost
                                                                  : WorkerRegistry::State::present;
      if (coordinator_ && member.state == expected) coordinator_->handle(worker, received);
    }
  };
  auto received = from_bytes<ToMaster>(*delivery.message);
  std::visit(handle, received);
}

void Master::lose(WorkerId worker, const char* how) {
  WorkerRegistry::Member& member = workers_[worker];
  if (member.state == WorkerRegistry::State::lost || member.state == WorkerRegistry::State::gone)
    return;
  member.state = WorkerRegistry::State::lost;
  member.tally.lost = true;
  context_.intact = false;
  workers_.send(worker, message::DropAllWork{});
  if (coordinator_) coordinator_->lose(worker);
  if (phase_ <= Phase::run) {
    console_.warn(fmt::format("{} {}; its work goes to the others", workers_.name(worker), how));
  }
}

void Master::gather() {
  if (workers_.count(WorkerRegistry::State::starting) > 0) return;
  if (problem_.empty() && workers_.count(WorkerRegistry::State::present) == 0)
    return end_unstarted(Status::failed, lost_workers_message);
  std::string problem = problem_;
  std::string scratch_problem = "no worker answered";
  for (const WorkerRegistry::Member& member : workers_.members()) {
    if (member.state != WorkerRegistry::State::present) continue;
    if (problem.empty()) problem = member.hello.job_problem;
    if (!scratch_problem.empty()) scratch_problem = member.hello.scratch_problem;
  }
  if (problem.empty() && !scratch_problem.empty()) {
    problem = scratch_problem + "; name another with --scratch";
  }
  if (!problem.empty()) return end_unstarted(Status::refused, problem);

  enter(Phase::prepare);
  shape_ = {fmt::format("{:016x}", random_number()), workers_.count(WorkerRegistry::State::present),
            options_.memory != 0 ? options_.memory : workers_.default_memory(),
            context_.first_workers != 0 ? context_.first_workers : workers_.size()};
  const auto prepare = [this] {
    try {
      prepared_ = prepare_job(job_, options_, shape_, output_);
      if (context_.pipeline.empty())
        context_.status_writer.open(output_, job_.name, prepared_.resumed);
    } catch (...) {
      output_.release();
      throw;
    }
  };
  on_file_thread(prepare, [this](const std::exception_ptr& failure) {
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const Error& error) {
      return end_unstarted(error.status(), error.what());
    } catch (...) {
      return end_unstarted(Status::refused, current_exception_message());
    }
    begin_tasks();
  });
}

void Master::begin_tasks() {
  const JobRecord& job = prepared_.job;
  for (const std::string& notice : prepared_.notices) console_.warn(notice);
  workers_.send_to_all(LaunchPlan{
      shape_.token, output_.path(), output_.staging(), shape_.memory, job.maps, job.reduces,
      job.delimiter, job.record_size, job.boundaries, part_suffix(job_, options_),
      context_.pipeline.empty() ? output_.path() : context_.pipeline, output_.store_staging()});
  if (!prepared_.resumed) {
    workers_.send(workers_.scratch_keepers(), message::CleanScratch{prepared_.earlier_scratch});
  }
  file_digester_.emplace(job_, job, std::move(prepared_.state.digests.files));
  results_ = std::make_unique<TaskResults>(job, std::move(prepared_.state), prepared_.lacking_files,
                                           output_.path());
  coordinator_ = std::make_unique<TaskCoordinator>(job, options_, shape_.memory,
                                                   std::exchange(prepared_.locations, {}),
                                                   *results_, workers_, console_, context_);
  if (prepared_.resumed) {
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
  if (output_.lease_lost()) return stop(Status::failed, "");
  if (stop_ != StopRequest::no) return stop(Status::stopped, "stopped on a signal");
  if (coordinator_->saves().wants_stop(now, results_->unsaved_bytes())) {
    return stop(Status::stopped, "stopped for the time limit");
  }
  if (coordinator_->saves().wants_save(now, results_->unsaved_bytes())) coordinator_->start_save();
  checkpoint();
  show();
  coordinator_->tell_of_retirements();
  console_.progress(now, to_tally(scheduler.maps()), to_tally(scheduler.reduces()));
}

void Master::show() {
  context_.status_writer.refresh([this](Snapshot& snapshot) {
    coordinator_->describe(snapshot);
    if (phase_ != Phase::save) return;
    snapshot.phase = "save";
    snapshot.seconds_left.reset();
  });
}

// The state is written before its files are published, so a part that is in OUT is never redone.
void Master::checkpoint() {
  if (writing_ || !results_->changed() || elapsed() < next_checkpoint_) return;
  const double started = elapsed();
  const auto snapshot = std::make_shared<TaskResults::Snapshot>(results_->take_snapshot());
  on_file_thread([this, snapshot] { write_snapshot(*snapshot); },
                 [this, started](const std::exception_ptr& failure) {
                   const double pause = (elapsed() - started) / checkpoint_share_of_time;
                   next_checkpoint_ = started + std::clamp(pause, checkpoint_interval, 5.0);
                   if (!failure) return;
                   write_failure_ = failure;
                   if (phase_ == Phase::run) stop(Status::failed, "");
                 });
}

void Master::write_snapshot(TaskResults::Snapshot& snapshot) {
  Options carried = options_;
  snapshot.state.settings = read_settings(carried_options(carried));
  snapshot.state.digests.files = file_digester_->digests();
  const double started = steady_seconds();
  store_state(output_, snapshot.state);
  prepared_.checkpoint_seconds += steady_seconds() - started;
  output_.publish(snapshot.unpublished);
}

}  // namespace mr::detail
