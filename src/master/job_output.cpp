#include "master/job_output.hpp"

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/output_names.hpp"
#include "job/settings.hpp"
#include "table/job/deferred_commit.hpp"

namespace mr::detail {

void JobOutput::prepare(const LaunchResources& resources) {
  helpers_ = resources.helpers;
  committer_ = make_committer(stage_.options, stage_.metadata_directory);
  try {
    prepared_ = prepare_job(stage_.job, stage_.options, resources, *committer_);
    if (!stage_.in_pipeline())
      status_.open(*committer_, stage_.job.name, stage_.options.command, prepared_.resumed);
  } catch (...) {
    committer_.reset();  // which gives up the claim
    throw;
  }
  file_digester_.emplace(stage_.job, prepared_.job, std::move(prepared_.state.digests.files));
}

// In this order, a part that is in OUT is never redone.
void JobOutput::checkpoint(TaskResults::Snapshot& snapshot) try {
  if (checkpoint_failure_) std::rethrow_exception(checkpoint_failure_);
  snapshot.state.settings = carried_settings(stage_.options);
  snapshot.state.digests.files = file_digester_->digests();
  const double started = steady_seconds();
  if (!states_) states_.emplace(committer_->metadata());
  states_->store(snapshot.state);
  prepared_.checkpoint_seconds += steady_seconds() - started;
  committer_->publish(snapshot.unpublished, [this](const Renames& renames) {
    constexpr std::size_t in_a_request = 128;
    if (renames.size() <= in_a_request) return file_system_of(renames[0].first)->rename(renames);
    std::vector<RenameRequest> requests((renames.size() + in_a_request - 1) / in_a_request);
    for (std::size_t index = 0; index < renames.size(); ++index)
      requests[index / in_a_request].renames.push_back(renames[index]);
    helpers_.run(requests, std::mem_fn(&RenameRequest::carry_out), [](std::uint64_t) {});
  });
} catch (...) {
  checkpoint_failure_ = std::current_exception();
  throw;
}

bool JobOutput::finish(TaskResults::Snapshot& snapshot, JobReport& report) {
  // On this thread, since a read of the store returns only while the main thread polls.
  file_digester_->stop();
  try {
    const double started = steady_seconds();
    checkpoint(snapshot);
    report.seconds["checkpoints"] = prepared_.checkpoint_seconds;
    for (const char* sum : {"finish", "total"}) report.seconds[sum] += steady_seconds() - started;
    if (report.status == Status::done) {
      commit(snapshot.state.digests, report);
      return false;
    }
  } catch (...) {
    if (report.status != Status::failed || report.message.empty())
      report.message = current_exception_message();
    const bool was_stopped =
        report.status == Status::done && current_error().status() == Status::stopped;
    report.status = was_stopped ? Status::stopped : Status::failed;
  }
  return abandon(report);
}

void JobOutput::commit(const InputDigests& digests, JobReport& report) {
  try {
    require_unchanged_inputs(prepared_.job, digests);
  } catch (const Fatal&) {
    committer_->keep_only({});  // the parts may mix two versions of an input
    throw;
  }
  if (stage_.in_pipeline()) record_stage_reads(committer_->metadata(), prepared_.job, digests);
  if (stage_.job.join_parts) join_parts(report);
  commit_writes(report);
  if (!stage_.in_pipeline()) status_.close(report);
  committer_->commit(to_json(report));
}

// What tasks have written to tables and appended to the store.
void JobOutput::commit_writes(JobReport& report) {
  std::vector<std::string> paths;
  for (const std::string& name : report.files) {
    if (tables::is_deferred_name(name)) paths.push_back(join(committer_->parts_path(), name));
  }
  tables::commit_deferred(paths, prepared_.job.id, stage_.number);
  for (const std::string& path : paths) committer_->metadata().discard(path);
  std::erase_if(report.files, tables::is_deferred_name);
}

void JobOutput::join_parts(JobReport& report) {
  std::vector<std::string> parts;
  std::ranges::copy_if(report.files, std::back_inserter(parts), is_part_name);
  const OutputFile joined{0, std::string(stage_.job.writer.joined_name), "joined"};
  const std::string written = join(metadata().launch_directory(), joined.staged);
  stage_.job.join_parts(written, committer_->parts_path(), parts);
  committer_->stage(written);
  committer_->publish({joined});
  report.files.push_back(joined.name);
}

bool JobOutput::abandon(JobReport& report) {
  if (report.status == Status::stopped)
    report.message += "; run the same command again to carry on";
  MetadataDirectory& directory = committer_->metadata();
  bool taken_over = false;
  try {
    taken_over = directory.taken_over();
    if (taken_over) {
      report.status = Status::failed;
      report.message = quote(committer_->name()) + " was removed, or taken over by another launch";
    } else {
      if (!stage_.in_pipeline()) status_.close(report);
      directory.put(join(directory.path(), report_name), to_json(report));
    }
  } catch (const IoError& error) {
    if (report.status == Status::stopped) report.message += fmt::format(" ({})", error.what());
  }
  directory.release();
  return taken_over;
}

}  // namespace mr::detail
