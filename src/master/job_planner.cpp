#include "master/job_planner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/read/record_reader.hpp"
#include "job/identity.hpp"
#include "job/input_check.hpp"
#include "master/indexing.hpp"
#include "master/sampling.hpp"
#include "output/checkpoint_files.hpp"

namespace mr::detail {
namespace {

// The maps check every file. Looking at the first few here turns most mistakes into a refusal.
constexpr std::size_t files_checked_early = 256;
constexpr std::size_t fine_tasks_per_worker = 32;

void check_inputs(JobRecord& record, const JobSpec& job, const Options& options, Readers& readers) {
  const bool costly = options.overwrite && exists(options.output);
  std::size_t checked = 0;
  for (InputFile& file : record.inputs) {
    if (!file.selector.empty() && !job.inputs[file.input].traits.takes_selector) {
      refuse(fmt::format("there is no file {}, and this job reads no datasets",
                         quote(file.path + ':' + file.selector)));
    }
    readers.of(file).check(file, costly || file.size == 0 || ++checked <= files_checked_early);
  }
}

void plan_tasks(JobRecord& record, const JobSpec& job, const Options& options,
                const LaunchResources& resources) {
  const Budget budget{resources.memory};
  if (record.record_size > budget.record()) {
    refuse(
        fmt::format("--record-size is past the limit of {} (an eighth of --memory, and 512 MiB "
                    "at most); raise --memory",
                    format_bytes(budget.record())));
  }
  Readers readers(job, budget, record.delimiter, record.record_size);
  check_inputs(record, job, options, readers);
  // Before any file is indexed, since R must not depend on the workers.
  const std::uint64_t bytes = estimated_size(record.inputs);
  const std::size_t workers = job.make_reducer ? resources.workers : resources.first_workers;
  const auto split_size = [&] {
    const std::uint64_t size = estimated_size(record.inputs);
    return options.split_size != 0 ? options.split_size
           : job.splits_finely     ? size / (fine_tasks_per_worker * workers) + 1
                                   : default_split_size(size, workers);
  };
  index_compressed_inputs(job, record.inputs, readers,
                          {split_size(), options.split_size != 0, workers, resources.memory},
                          resources.helpers);
  record.pieces =
      make_splits(record.inputs, split_size(),
                  {[&](const InputFile& file) { return job.inputs[file.input].traits; },
                   [&](const InputFile& file) { return readers.of(file).can_split(file); }});
  readers.release();
  for (InputFile& file : record.inputs) file.splits.reset();
  record.maps = record.pieces.empty() ? 1 : record.pieces.back().task + 1;
  if (job.make_reducer)
    record.reduces =
        options.reducers != 0 ? options.reducers : default_reducers(bytes, job.input_per_part);
  if (job.by_range)
    record.boundaries =
        sample_boundaries(job, record, options, resources.memory, resources.helpers);
  join_indexed_pieces(job, record);
}

std::vector<std::string> scratch_roots(const JobState& state) {
  std::set<std::string> roots;
  for (const Place& place : state.places) {
    if (!place.node.empty()) roots.insert(parent_of(place.path));
  }
  return {roots.begin(), roots.end()};
}

std::vector<std::string> replaced_jobs_scratch(const OutputCommitter& output) {
  try {
    std::vector<std::string> unused;
    const auto job = load_job(output.metadata().checkpoint(), unused);
    return scratch_roots(
        load_state(output.metadata().checkpoint(), job ? job->id : 0, unused).value_or(JobState{}));
  } catch (const Error&) {
    return {};  // a later release wrote it
  } catch (const IoError& error) {
    if (error.code() != EACCES) throw;
    return {};  // it was another user's
  }
}

void discard_unused_spills(const JobState& state, OutputCommitter& output) {
  std::set<std::string> used;
  for (const Place& place : state.places) used.insert(join(output.metadata().path(), place.path));
  for (const auto& name : list_directory(output.metadata().checkpoint())) {
    const std::string path = join(output.metadata().checkpoint(), name);
    if ((name.starts_with("maps-") || name.starts_with("spill-")) && !used.contains(path)) {
      output.metadata().discard(path);
    }
  }
}

void take_up(PreparedJob& prepared, const JobRecord& wanted, const Options& options,
             OutputCommitter& output) {
  JobState& state = prepared.state;
  state = load_state(output.metadata().checkpoint(), prepared.job.id, prepared.notices)
              .value_or(JobState{});
  prepared.earlier_scratch = scratch_roots(state);
  prepared.lacking_files = output.recover(state.files);
  const bool touched = require_same_bytes(prepared.job, state.digests, wanted, output.name());
  // With no map finished nothing was compared, and these may be of other bytes.
  if (touched && std::ranges::count(state.finished, 0) == std::ssize(state.finished))
    state.digests.files.clear();
  if (std::exchange(prepared.job.program, wanted.program) != wanted.program || touched)
    store_job(output.metadata(), prepared.job);
  if (state.skipped.size() > options.skip_bad_records) {
    refuse(
        fmt::format("the unfinished job in {} has skipped bad records; give --skip-bad-records "
                    "{} or more, or --overwrite to start again",
                    quote(output.name()), state.skipped.size()));
  }
  const auto& lacking = prepared.lacking_files;
  if (!lacking.empty() && prepared.job.reduces > 0 && *lacking.begin() < prepared.job.maps) {
    prepared.notices.emplace_back("a side file has gone; starting again from the first task");
    state = {};
  }
  std::erase_if(state.files, [&](const OutputFile& file) { return lacking.contains(file.task); });
  output.keep_only(state.files);
  discard_unused_spills(state, output);
}

}  // namespace

void try_inputs(const JobSpec& job, const Options& options) {
  std::uint64_t unused = 0;
  JobRecord record = describe_job(job, options, unused);
  Readers readers(job, Budget{options.memory != 0 ? options.memory : GiB}, record.delimiter,
                  record.record_size);
  check_inputs(record, job, options, readers);
}

double quiet_lease_seconds(const Options& options) {
  return std::min(options.worker_timeout, 10.0);
}

std::optional<JobRecord> find_resumable(const OutputCommitter& output, const JobRecord& wanted,
                                        const Options& options, std::vector<std::string>& notices) {
  const auto contents = output.inspect();
  // In the store, `fs rm` removes a job but not its metadata directory.
  if (options.overwrite || !exists(output.parts_path())) return std::nullopt;
  if (const auto lost = contents.finished ? output.lost_parts() : std::vector<std::string>{};
      !lost.empty()) {
    refuse(
        fmt::format("no node of this launch has {}; launch on the nodes that hold it, or give "
                    "--overwrite to run the job again",
                    quote(lost[0])));
  }
  if (contents.finished || (!contents.files.empty() && !contents.has_checkpoint)) {
    refuse(fmt::format("{} holds {}; give --overwrite to replace it", quote(output.name()),
                       contents.finished ? "a finished job" : "an earlier job's output"));
  }
  auto stored = load_job(output.metadata().checkpoint(), notices);
  if (stored) {
    follow_stage_files(*stored, wanted);
    require_same_job(*stored, wanted, options);
  }
  if (!notices.empty()) notices.emplace_back("starting again from the first task");
  return stored;
}

PreparedJob prepare_job(const JobSpec& job, const Options& options,
                        const LaunchResources& resources, OutputCommitter& output) {
  PreparedJob prepared;
  JobRecord wanted = describe_job(job, options, prepared.names_skipped);
  // Once before the claim, so that a refusal changes nothing, and once under it, to be sure.
  std::vector<std::string> unused;
  if (!find_resumable(output, wanted, options, unused)) plan_tasks(wanted, job, options, resources);
  output.claim(resources.token, quiet_lease_seconds(options));
  auto stored = find_resumable(output, wanted, options, prepared.notices);

  prepared.resumed = stored.has_value();
  if (!stored && wanted.maps == 0) plan_tasks(wanted, job, options, resources);
  prepared.locations = locate_inputs(job, stored ? *stored : wanted);
  if (stored) {
    prepared.job = std::move(*stored);
    take_up(prepared, wanted, options, output);
    return prepared;
  }
  prepared.job = std::move(wanted);
  prepared.earlier_scratch = replaced_jobs_scratch(output);
  output.clear();
  const double started = steady_seconds();
  store_job(output.metadata(), prepared.job);
  prepared.checkpoint_seconds = steady_seconds() - started;
  return prepared;
}

}  // namespace mr::detail
