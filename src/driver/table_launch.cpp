#include "driver/table_launch.hpp"

#include <filesystem>

#include "base/process_wide.hpp"
#include "base/text.hpp"
#include "job/launcher_protocol.hpp"
#include "job/settings.hpp"
#include "master/job_planner.hpp"
#include "table/client/client.hpp"
#include "table/job/active_job.hpp"

namespace mr::detail {
namespace {

struct TableStart {
  tables::ActiveJob job;
  std::vector<std::string> inputs;
  bool overwrite = false;
  MR_FIELDS(job, inputs, overwrite)
};

// The same for the same command on the same files.
std::uint64_t fingerprint_of(const JobSpec& job, const Options& options) {
  RunningChecksum sum;
  sum.add(to_bytes(std::tuple(job.name, read_settings(job.program.options))));
  std::vector<std::string> files =
      options.files_from.empty() ? std::vector<std::string>{} : read_path_list(options.files_from);
  for (const std::string& input : options.inputs)
    tables::is_table(input) ? sum.add(input) : files.push_back(input);
  for (const InputSpec& input : job.inputs) {
    // Tables among these have become snapshots, whose names differ from one job to the next.
    if (input.paths && !input.traits.reads_table)
      std::ranges::copy(input.paths(), std::back_inserter(files));
  }
  for (const InputFile& file : list_inputs(files, "").files)
    sum.add(to_bytes(
        std::tuple(std::filesystem::path(absolute_path(file.path)).lexically_normal().string(),
                   file.size, file.modified_ns)));
  return sum.value();
}

TableStart start_job(const StageContext& stage, const tables::Directory& directory,
                     bool& has_checkpoint) {
  const Options& options = stage.options;
  if (!stage.problem.empty()) refuse(stage.problem);
  const auto output = make_committer(options);
  const std::string& metadata = output->metadata().path();
  const bool is_finished = exists(join(metadata, success_name));
  has_checkpoint = !is_finished && exists(join(output->metadata().checkpoint(), "job.h5"));
  TableStart start{{directory, std::filesystem::weakly_canonical(absolute_path(metadata))},
                   options.inputs,
                   options.overwrite && !is_carried_on(metadata)};
  tables::of_master::BeginJob begin{start.overwrite || !has_checkpoint};

  if (tables::is_table(options.output)) {
    const auto& schema = start.job.output.emplace(
        *ProcessWide<tables::Client>::get()->schema(tables::table_name(options.output), true));
    if (begin.afresh) begin.fingerprint = fingerprint_of(stage.job, options);
    if (begin.afresh && begin.fingerprint == schema.last_load && !start.overwrite) {
      refuse(
          fmt::format("this same command was the last to load the table {}, and it finished; give "
                      "--overwrite to run it again, which removes no row",
                      quote(schema.name)));
    }
    // What is there is only the report of the table's last load.
    start.overwrite |= is_finished;
  }
  start.job.record = start.job.administer(begin);
  ProcessWide<tables::ActiveJob>::set(std::make_shared<tables::ActiveJob>(start.job));
  if (start.job.record.loaded) {
    output->claim(fmt::format("{:016x}", random_number()), quiet_lease_seconds(options));
    output->commit(read_file(join(output->metadata().path(), report_name)));
    return start;
  }
  if (start.job.output) start.job.return_parts(output->parts_path());
  for (std::string& input : start.inputs) input = start.job.snapshot_of(input, 0);
  return start;
}

}  // namespace

bool TableLaunch::begin(StageContext& stage) {
  TableStart start = session_.run_on_rank0([&] {
    try {
      return start_job(stage, mount_.launch().directory, has_checkpoint_);
    } catch (...) {
      throw current_error(Status::refused);
    }
  });
  ProcessWide<tables::ActiveJob>::set(std::make_shared<tables::ActiveJob>(start.job));
  stage.options.inputs = std::move(start.inputs);
  stage.options.overwrite = start.overwrite;
  if (stage.options.memory != 0) stage.options.memory -= mount_.launch().memory;
  return !start.job.record.loaded;
}

void TableLaunch::end(const JobOutcome& outcome) {
  const auto job = ProcessWide<tables::ActiveJob>::get();
  // If this fails, the next master sees from OUT that the job is over.
  if (job && session_.rank() == 0 &&
      (outcome.status == Status::done || (outcome.status == Status::refused && !has_checkpoint_)))
    session_.endpoint()->poll_during(
        [&] { Reply::of([&] { job->administer(tables::of_master::EndJob{}); }); });
  const auto closed = mount_.close(outcome.status, outcome.message);
  ProcessWide<tables::ActiveJob>::set(nullptr);
  // The job has committed, and the logs hold all that it wrote.
  if (closed.failure && outcome.status == Status::done && session_.speaks())
    print_lines(session_.name, closed.failure->second);
}

}  // namespace mr::detail
