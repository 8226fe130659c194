#include "driver/pipeline.hpp"

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "driver/pipeline_checkpoint.hpp"
#include "master/job_planner.hpp"
#include "mr/pipeline.hpp"
#include "table/job/active_job.hpp"

namespace mr::detail {
namespace {

// Every rank has one, and only that of rank 0 has the checkpoint.
class PipelineRunner final : public Pipeline {
 public:
  PipelineRunner(const JobSpec& job, const Options& options, JobRunner& runner)
      : job_(job),
        options_(options),
        runner_(runner),
        report_{.job = job.name, .output = options.output} {}

  JobOutcome run_all() {
    try {
      job_.stages(*this);
      if (!outcome_) throw Fatal("the pipeline ended without calling finish()");
      return *outcome_;
    } catch (...) {
      report_.status = current_error().status();
      report_.message = current_exception_message();
    }
    report_.files.clear();
    runner_.status().freeze();
    if (checkpoint_) checkpoint_->abandon(report_);
    return {report_.status, report_.message};
  }

  Stage run(const AnyJob& job, const std::vector<Stage>& from) override {
    return run_stage(job, from, false);
  }

  void finish(const AnyJob& job, const std::vector<Stage>& from) override {
    const Stage last = run_stage(job, from, true);
    runner_.status().freeze();
    outcome_ = session_.run_on_rank0([&] {
      report_.seconds["total"] = steady_seconds() - session_.started();
      checkpoint_->commit(last.number(), report_);
      if (!options_.quiet) print_lines(job_.name, to_summary(report_));
      return JobOutcome{Status::done, "", report_.counters,
                        report_for_workers(to_json(report_), session_.all_need_report)};
    });
    if (session_.rank() == 0) outcome_->report = to_json(report_);
  }

  Parts parts(const Stage& stage) override {
    return {session_.run_on_rank0([&] { return checkpoint_->parts(stage.number()); })};
  }

 private:
  // Only once the first stage is known, so that a refusal of its inputs leaves OUT as it was.
  void open(const JobSpec& job, bool last) {
    std::tie(output_, places_, reducers_) = session_.run_on_rank0([&] {
      try {
        Options options = options_;
        if (!last) options.compress = options.suffix = "";
        if (!last && writes_table_) options.output = make_committer(options)->parts_path();
        if (!job.inputs[0].make_mapper && !job.choose) options.inputs = {};
        const StageContext first = resolve_job(job, options, 1, last && writes_table_);
        if (!first.problem.empty()) refuse(first.problem);
        try_inputs(first.job, first.options);
        checkpoint_.emplace(job_, options_, std::max<Rank>(session_.size() - 1, 1),
                            runner_.status());
      } catch (...) {
        throw current_error(Status::refused);
      }
      return std::tuple(checkpoint_->output(), checkpoint_->places(), checkpoint_->reducers());
    });
  }

  Options options_for(const JobSpec& job, const std::vector<Stage>& from, bool last) const {
    Options options = options_;
    options.output = places_.files_of(stages_.size() + 1, last);
    options.overwrite = false;
    options.accept_rebuilt = true;  // the pipeline's own checkpoint has settled that
    options.reducers = reducers_;
    if (checkpoint_) options.split_size = checkpoint_->split_size();  // only rank 0 makes splits
    options.files_from.clear();
    options.inputs.clear();
    if (!last) options.compress = options.suffix = "";
    if (!from.empty()) options.include = options.exclude = {};
    for (const Stage& stage : from) options.inputs.push_back(stage.path());
    if (!from.empty() || job.inputs[0].make_reader) {
      options.delimiter.clear();
      options.record_size = 0;
    }
    if (from.empty() && (job.inputs[0].make_mapper || job.choose)) options.inputs = options_.inputs;
    return options;
  }

  Stage run_stage(JobSpec job, const std::vector<Stage>& from, bool last) {
    if (outcome_) throw Fatal("a pipeline has no stage after finish()");
    if (places_.metadata.empty()) open(job, last);
    const std::size_t number = stages_.size() + 1;
    const std::string name = job.name;
    job.name = fmt::format("{} stage {} ({})", job_.name, number, name);
    const auto resolve = [&](Form form) {
      return resolve_job(job, options_for(job, from, last), number, last && writes_table_, form);
    };
    StageContext stage = resolve(Form::current);
    if (runner_.began_in_earlier_form(stage, [&] { return checkpoint_->record_of(number); }))
      stage = resolve(Form::earlier);
    stage.pipeline = output_;
    stage.metadata_directory = places_.metadata_of(number);
    stage.is_last = last;
    if (checkpoint_) {
      stage.first_workers = checkpoint_->workers();
      // Every stage reads the files that were there at the start. Only rank 0 lists inputs.
      if (from.empty() && stage.job.inputs[0].make_mapper &&
          stage.options.inputs == options_.inputs)
        stage.options.inputs = checkpoint_->input_paths();
    }

    runner_.status().begin_stage(fmt::format("stage {} ({})", number, name), report_);
    std::string report;
    const std::string shared = session_.run_on_rank0([&] {
      if (!stage.problem.empty()) refuse(stage.problem);
      remove_unwanted_stages();
      report = checkpoint_->begin(number, stage.job, stage.options).value_or("");
      return report_for_workers(report, session_.all_need_report);
    });
    if (session_.rank() != 0) report = shared;
    const bool replayed = !report.empty();
    if (!replayed) {
      const JobOutcome outcome = runner_.run(stage);
      if (outcome.status != Status::done) {
        if (!outcome.report.empty()) add_stage(report_, name, outcome.report, false);
        const bool began = number > 1 && outcome.status == Status::refused;
        throw Error(began ? Status::failed : outcome.status,
                    fmt::format("stage {} ({}): {}", number, name, outcome.message));
      }
      report = outcome.report;
      session_.run_on_rank0([&] { checkpoint_->end(number, report); });
    }
    const Counters counters = add_stage(report_, name, report, replayed);
    const auto data = std::make_shared<const Stage::Data>(
        Stage::Data{number, stage.options.output, {counters.begin(), counters.end()}});
    stages_.emplace_back(data);
    return Stage(data);
  }

  // The program can no longer name these, and every stage that read them has been recorded.
  void remove_unwanted_stages() {
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      if (stages_[index].expired() && removed_.insert(index).second) checkpoint_->remove(index + 1);
    }
  }

  const JobSpec& job_;
  const Options& options_;
  const bool writes_table_ = tables::is_table(options_.output);
  JobRunner& runner_;
  Session& session_ = runner_.session();
  std::optional<PipelineCheckpoint> checkpoint_;
  std::string output_;  // absolute
  StagePlaces places_;
  std::uint32_t reducers_ = 0;
  std::vector<std::weak_ptr<const Stage::Data>> stages_;
  std::set<std::size_t> removed_;
  JobReport report_;
  std::optional<JobOutcome> outcome_;
};

}  // namespace

JobOutcome run_pipeline(const JobSpec& job, const Options& options, JobRunner& runner) {
  return PipelineRunner(job, options, runner).run_all();
}

}  // namespace mr::detail
