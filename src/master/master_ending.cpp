// How a launch ends: save map output, write the last records, and part from the workers.
#include <fmt/format.h>

#include <limits>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/output_names.hpp"
#include "master/master.hpp"
#include "output/checkpoint_files.hpp"

namespace mr::detail {
namespace {

// A failed job is to end promptly. Background copies bound what this leaves unsaved.
constexpr double save_after_failure_seconds = 5;
constexpr double drain_seconds = 2;
constexpr double thaw_seconds = 2;

}  // namespace

void Master::end_unstarted(Status status, std::string message) {
  finish_.outcome = {status, std::move(message)};
  finish_.keep_scratch = true;
  enter(Phase::drain);
}

void Master::stop(Status status, std::string message) {
  finish_.outcome = {status, std::move(message)};
  if (status == Status::done) coordinator_->tell_of_retirements();
  coordinator_->halt();
  coordinator_->advance();
  enter(Phase::save, status == Status::failed ? elapsed() + save_after_failure_seconds
                                              : std::numeric_limits<double>::infinity());
}

void Master::save() {
  const SavePolicy& saves = coordinator_->saves();
  const bool worthwhile = finish_.outcome.status != Status::done && stop_ != StopRequest::at_once &&
                          !write_failure_ && !output_.lease_lost() && elapsed() < deadline_ &&
                          !saves.out_of_time(elapsed());
  if (worthwhile) {
    if (!saves.saving() && !std::exchange(last_save_started_, true)) coordinator_->start_save();
    show();
    if (saves.saving()) return checkpoint();
  }
  if (!writing_) record();
}

void Master::record() {
  enter(Phase::record);
  const JobOutcome& outcome = finish_.outcome;
  // What a stopped job could not copy may still be there for the next launch.
  finish_.keep_scratch = outcome.status == Status::stopped && results_->unsaved_bytes() > 0;
  const auto report =
      std::make_shared<JobReport>(JobReport{.job = job_.name,
                                            .output = options_.output,
                                            .status = outcome.status,
                                            .message = outcome.message,
                                            .memory = shape_.memory,
                                            .names_skipped = prepared_.names_skipped});
  note_time("finish");
  report->seconds = seconds_;
  coordinator_->describe(*report);
  context_.status_writer.freeze();
  const auto snapshot = std::make_shared<TaskResults::Snapshot>(results_->take_snapshot());
  const auto taken_over = std::make_shared<bool>(false);
  on_file_thread(
      [=, this] { *taken_over = record_on_file_thread(*snapshot, *report); },
      [=, this](const std::exception_ptr& /*failure*/) {
        finish_.outcome = {report->status, report->message, report->counters, to_json(*report)};
        finish_.keep_scratch |= *taken_over;
        if (report->status == Status::done && context_.pipeline.empty()) {
          report->seconds["total"] = elapsed();
          console_.inform(to_summary(*report));
        }
        enter(Phase::drain, elapsed() + (stop_ == StopRequest::at_once ? 0.2 : drain_seconds));
      });
}

// Returns whether another launch has taken OUT over.
bool Master::record_on_file_thread(TaskResults::Snapshot& snapshot, JobReport& report) {
  try {
    if (write_failure_) std::rethrow_exception(write_failure_);
    write_snapshot(snapshot);
    report.seconds["checkpoints"] = prepared_.checkpoint_seconds;
    for (const char* sum : {"finish", "total"}) report.seconds[sum] += elapsed() - noted_;
    if (report.status == Status::done) {
      require_one_version_of_inputs(snapshot.state.digests);
      if (!context_.pipeline.empty())
        record_stage_reads(output_, prepared_.job, snapshot.state.digests);
      join_parts(report);
      if (context_.pipeline.empty()) context_.status_writer.close(report);
      output_.commit(to_json(report));
      return false;
    }
  } catch (...) {
    if (report.status != Status::failed || report.message.empty()) {
      report.message = current_exception_message();
    }
    report.status = Status::failed;
  }
  if (report.status == Status::stopped) {
    report.message += "; run the same command again to carry on";
  }
  bool taken_over = false;
  try {
    taken_over = output_.taken_over();
    if (taken_over) {
      report.status = Status::failed;
      report.message = quote(options_.output) + " was removed, or taken over by another launch";
    } else {
      if (context_.pipeline.empty()) context_.status_writer.close(report);
      output_.put(join(output_.path(), report_name), to_json(report));
    }
  } catch (const IoError& error) {
    if (report.status == Status::stopped) report.message += fmt::format(" ({})", error.what());
  }
  output_.release();
  return taken_over;
}

// Parts that may mix two versions of an input are not left for anyone to use.
void Master::require_one_version_of_inputs(const InputDigests& digests) {
  try {
    require_unchanged_inputs(prepared_.job, digests);
  } catch (const Fatal&) {
    output_.keep_only({});
    throw;
  }
}

void Master::join_parts(JobReport& report) {
  if (!job_.join_parts) return;
  std::vector<std::string> parts;
  std::copy_if(report.files.begin(), report.files.end(), std::back_inserter(parts), is_part_name);
  const OutputFile joined{0, std::string(job_.writer.joined_name), "joined"};
  job_.join_parts(join(output_.staging(), joined.staged), output_.path(), parts);
  sync_file(join(output_.staging(), joined.staged));
  output_.publish({joined});
  report.files.push_back(joined.name);
}

// A collective exchange cannot be cancelled, so it is given a moment to run out.
void Master::drain() {
  if (coordinator_) {
    if (coordinator_->scheduler().in_wave() && elapsed() < deadline_) return;
    context_.intact &= !coordinator_->scheduler().in_wave();
  }
  if (!finish_.keep_scratch) {
    // A lost worker cannot clean up after itself.
    const bool all = workers_.count(WorkerRegistry::State::lost) > 0;
    workers_.send(workers_.scratch_keepers(),
                  message::CleanScratch{prepared_.earlier_scratch, all});
  }
  workers_.send_to_all(finish_);
  const bool thawing = context_.owns_process && workers_.wake_lost();
  enter(Phase::part, thawing ? elapsed() + thaw_seconds : 0);
}

// A launcher waits for ever on a frozen rank. One that is woken leaves by itself.
void Master::part() {
  if (workers_.count(WorkerRegistry::State::present) > 0) return;
  if (workers_.count(WorkerRegistry::State::lost) > 0 && elapsed() < deadline_) return;
  context_.lost.clear();
  for (WorkerId worker = 0; worker < workers_.size(); ++worker) {
    if (workers_[worker].state == WorkerRegistry::State::lost) context_.lost.insert(worker);
  }
  workers_.send_to_all(message::Release{context_.intact});
  // Those who have been released may already be waiting for the next stage.
  enter(Phase::release, elapsed() + std::min(drain_seconds, options_.worker_timeout / 4));
}

}  // namespace mr::detail
