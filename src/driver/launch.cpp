#include "driver/launch.hpp"

#include "base/deferred_writes.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "driver/pipeline.hpp"
#include "driver/table_launch.hpp"
#include "format/input/splits.hpp"
#include "format/output_names.hpp"
#include "job/identity.hpp"
#include "job/launcher_protocol.hpp"
#include "output/checkpoint_files.hpp"
#include "store/mount.hpp"
#include "table/job/active_job.hpp"

namespace mr::detail {
namespace {

// For an OUT that an earlier try of mrapp-launch finished, on disks that may have been wiped since.
enum class EarlierTry : char { unfinished, whole, gone };

// If it is whole, its report takes this try's label.
EarlierTry check_earlier_try(const OutputCommitter& output) {
  const std::string& metadata = output.metadata().path();
  if (!is_carried_on(metadata) || !exists(join(metadata, success_name)))
    return EarlierTry::unfinished;
  if (!exists(join(output.parts_path(), success_name)) || !output.lost_parts().empty())
    return EarlierTry::gone;
  const std::string path = join(metadata, report_name);
  replace_file(path, path + ".new", relabelled(read_file(path), launch_label()));
  return EarlierTry::whole;
}

JobOutcome run_resolved(StageContext stage, JobRunner& runner) {
  if (!stage.problem.empty()) return runner.run(stage);
  Session& session = runner.session();
  const auto output = make_committer(stage.options);
  if (session.rank() == 0 && stage.options.db.empty() && is_carried_on(output->metadata().path()))
    stage.options.overwrite = false;
  if (output->can_lose_parts()) {
    const EarlierTry earlier = session.run_on_rank0([&] { return check_earlier_try(*output); });
    if (earlier == EarlierTry::whole) {
      if (session.speaks())
        print_lines(stage.job.name, "the job in " + quote(output->name()) + " had finished");
      return {};
    }
    stage.options.overwrite |= earlier == EarlierTry::gone;
  }
  return stage.job.stages ? run_pipeline(stage.job, stage.options, runner) : runner.run(stage);
}

std::optional<JobRecord> unfinished_job(const Options& options) {
  if (tables::is_table(options.output)) return std::nullopt;
  const auto output = make_committer(options);
  std::vector<std::string> unused;
  return exists(output->parts_path()) ? load_job(output->metadata().checkpoint(), unused)
                                      : std::nullopt;
}

std::string survey_inputs(const JobSpec& job, const Options& options) try {
  std::vector<std::string> paths = options.inputs;
  std::erase_if(paths, tables::is_table);
  std::vector<ListedFile> files;
  for (const InputFile& file : list_main_inputs(paths, options, false).files)
    files.push_back({file.path, file.size, estimated_size(file)});
  return job.survey(files, options);
} catch (...) {
  refuse(current_exception_message());
}

// --local: rank 0 runs it all, and the others wait for the outcome.
JobOutcome launch_on_rank0(JobSpec job, Options options, Session& session) {
  if (!options.store.empty())
    return {Status::refused, "--local with --store needs one process; leave out the launcher"};
  if (session.rank() != 0) return from_bytes<JobOutcome>(session.world().broadcast({}));
  World alone;
  Session own(alone, job.name, session.started(), options.worker_timeout);
  if (session.owns_processes()) own.own_processes();
  JobOutcome outcome = launch(std::move(job), std::move(options), own);
  session.world().broadcast(to_bytes(outcome));
  return outcome;
}

}  // namespace

JobOutcome launch(JobSpec job, Options options, Session& session) {
  session.name = job.name;
  JobOutcome outcome;
  JobRunner runner(session);
  std::optional<chunks::Mount> mount;
  std::optional<TableLaunch> database;
  DeferredWrites::mark_main_thread();
  try {
    if (options.local && session.size() > 1) {
      outcome = launch_on_rank0(std::move(job), std::move(options), session);
    } else {
      const auto connect = [&](const Options& given) {
        if (given.worker_timeout >= 0.5) session.endpoint()->set_timeout(given.worker_timeout);
        if (!mount && !given.store.empty())
          mount.emplace(session, chunks::MountOptions{given.store, given.time_limit});
      };
      if (job.survey) {
        connect(options);
        job.take_survey(session.run_on_rank0([&] { return survey_inputs(job, options); }));
      }
      StageContext stage = resolve_job(job, options, 0);
      connect(stage.options);
      if (runner.began_in_earlier_form(stage, [&] { return unfinished_job(stage.options); }))
        stage = resolve_job(job, options, 0, false, Form::earlier);
      if (!stage.options.db.empty()) database.emplace(session, stage.options);
      if (!database || database->begin(stage)) outcome = run_resolved(std::move(stage), runner);
    }
  } catch (const Error& error) {
    outcome = {error.status(), error.what()};
  }
  if (database) database->end(outcome);
  if (mount) mount->close(outcome.status);
  session.close();
  return outcome;
}

}  // namespace mr::detail
