#include "driver/pipeline.hpp"

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "driver/pipeline_checkpoint.hpp"
#include "driver/run_on_rank0.hpp"
#include "master/job_planner.hpp"
#include "mr/pipeline.hpp"

namespace mr::detail {
namespace {

// Every rank has one, and only rank 0 has the store.
class Stages final : public Pipeline {
 public:
  Stages(const JobSpec& job, const Options& options, RunContext& context)
      : job_(job),
        options_(options),
        context_(context),
        report_{.job = job.name, .output = options.output} {}

  JobOutcome run_all() {
    try {
      job_.stages(*this);
      if (!outcome_) throw Fatal("the pipeline ended without calling finish()");
      return *outcome_;
    } catch (const Error& error) {
      report_.status = error.status();
      report_.message = error.what();
    } catch (...) {
      report_.status = Status::failed;
      report_.message = current_exception_message();
    }
    report_.files.clear();
    context_.status_writer.freeze();
    if (store_) store_->abandon(report_);
    return {report_.status, report_.message};
  }

  Stage run(const AnyJob& job, const std::vector<Stage>& from) override {
    return run_stage(job, from, false);
  }

  void finish(const AnyJob& job, const std::vector<Stage>& from) override {
    const Stage last = run_stage(job, from, true);
    context_.status_writer.freeze();
    outcome_ = from_bytes<JobOutcome>(on_rank_0([&] {
      report_.seconds["total"] = steady_seconds() - context_.started;
      store_->commit(last.number(), report_);
      if (!options_.quiet) print_lines(job_.name, to_summary(report_));
      return to_bytes(JobOutcome{Status::done, "", report_.counters, to_json(report_)});
    }));
  }

  Parts parts(const Stage& stage) override {
    return {from_bytes<std::vector<std::string>>(
        on_rank_0([&] { return store_->parts(stage.number()); }))};
  }

 private:
  std::string on_rank_0(const std::function<std::string()>& work) {
    return run_on_rank0(context_, options_.worker_timeout, work);
  }

  // Only once the first stage is known, so that a refusal of its inputs leaves OUT as it was.
  void open(JobSpec first, bool last) {
    const auto claim = [&] {
      try {
        Options options = options_;
        if (!last) options.compress.clear();
        if (!first.inputs[0].make_mapper && !first.choose) options.inputs = {};
        const std::string problem = resolve_job(first, options, true);
        if (!problem.empty()) refuse(problem);
        try_inputs(first, options);
        const auto workers = static_cast<std::uint32_t>(std::max(context_.world.size() - 1, 1));
        store_ =
            std::make_unique<PipelineCheckpoint>(job_, options_, workers, context_.status_writer);
        context_.first_workers = store_->workers();
      } catch (const Error&) {
        throw;
      } catch (...) {
        refuse(current_exception_message());
      }
      return to_bytes(std::tuple(store_->output(), store_->places(), store_->default_reducers()));
    };
    std::tie(context_.pipeline, places_, reducers_) =
        from_bytes<std::tuple<std::string, StagePlaces, std::uint32_t>>(on_rank_0(claim));
  }

  Options options_for(const JobSpec& job, const std::vector<Stage>& from, bool last) const {
    Options options = options_;
    options.output = places_.files_of(stages_.size() + 1, last);
    options.overwrite = false;
    options.accept_rebuilt = true;  // the pipeline's own checkpoint has settled that
    options.reducers = reducers_;
    if (store_) options.split_size = store_->split_size();  // only rank 0 makes splits
    options.files_from.clear();
    options.inputs.clear();
    if (!last) options.compress.clear();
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
    if (places_.homes.empty()) open(job, last);
    Options options = options_for(job, from, last);
    const std::size_t number = stages_.size() + 1;
    const std::string name = job.name;
    job.name = fmt::format("{} stage {} ({})", job_.name, number, name);
    const std::string problem = resolve_job(job, options, true);
    // Every stage reads the files that were there at the start. Only rank 0 lists inputs.
    if (store_ && from.empty() && job.inputs[0].make_mapper && options.inputs == options_.inputs) {
      options.inputs = store_->input_paths();
    }
    context_.more_stages = !last;
    context_.stage_directory = places_.home_of(number);
    context_.status_writer.begin_stage(fmt::format("stage {} ({})", number, name), report_);

    std::string report = on_rank_0([&] {
      if (!problem.empty()) refuse(problem);
      remove_unwanted_stages();
      return store_->begin(number, job, options).value_or("");
    });
    const bool replayed = !report.empty();
    if (!replayed) {
      const JobOutcome outcome = run_job(job, options, problem, context_);
      if (outcome.status != Status::done) {
        if (!outcome.report.empty()) add_stage(report_, name, outcome.report, false);
        const bool began = number > 1 && outcome.status == Status::refused;
        throw Error(began ? Status::failed : outcome.status,
                    fmt::format("stage {} ({}): {}", number, name, outcome.message));
      }
      report = outcome.report;
      on_rank_0([&] {
        store_->end(number, report);
        return "";
      });
    }
    const Counters counters = add_stage(report_, name, report, replayed);
    const auto data = std::make_shared<const Stage::Data>(
        Stage::Data{number, options.output, {counters.begin(), counters.end()}});
    stages_.emplace_back(data);
    return Stage(data);
  }

  // The program can no longer name these, and every stage that read them has been recorded.
  void remove_unwanted_stages() {
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      if (stages_[index].expired() && removed_.insert(index).second) store_->remove(index + 1);
    }
  }

  const JobSpec& job_;
  const Options& options_;
  RunContext& context_;
  std::unique_ptr<PipelineCheckpoint> store_;
  StagePlaces places_;
  std::uint32_t reducers_ = 0;
  std::vector<std::weak_ptr<const Stage::Data>> stages_;
  std::set<std::size_t> removed_;
  JobReport report_;
  std::optional<JobOutcome> outcome_;
};

}  // namespace

JobOutcome run_stages(const JobSpec& job, const Options& options, RunContext& context) {
  return Stages(job, options, context).run_all();
}

}  // namespace mr::detail
