#include "driver/pipeline_checkpoint.hpp"

#include <fmt/format.h>

#include "base/buffer.hpp"
#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "format/output_names.hpp"
#include "job/identity.hpp"
#include "job/input_check.hpp"
#include "job/messages.hpp"
#include "job/settings.hpp"
#include "master/job_planner.hpp"
#include "output/checkpoint_files.hpp"

namespace mr::detail {
namespace {

constexpr std::uint64_t largest_result = 256 * MiB;

std::string sealed(const std::string& bytes) {
  return fmt::format("mrapp stage 1 {:016x}\n{}", checksum(bytes), bytes);
}

std::string read_sealed(const std::string& path) {
  const std::string file = read_file(path);
  std::string bytes = file.substr(file.find('\n') + 1);
  if (sealed(bytes) != file) refuse(quote(path) + " is damaged; give --overwrite to start again");
  return bytes;
}

std::optional<JobRecord> load_record(const std::string& path) {
  if (!exists(path)) return std::nullopt;
  try {
    JobRecord record;
    decode_checkpoint(read_file(path), record);
    return record;
  } catch (const DamagedCheckpoint&) {
    refuse(quote(path) + " is damaged; give --overwrite to start again");
  }
}

}  // namespace

PipelineCheckpoint::PipelineCheckpoint(const JobSpec& job, const Options& options,
                                       std::uint32_t workers, StatusWriter& status_writer)
    : output_(make_committer(options)), status_(status_writer) {
  record_ = describe_job(job, options, names_skipped_);
  record_.reduces = options.reducers;
  record_.split_size = options.split_size;
  record_.workers = workers;
  std::vector<std::string> notices;
  find_resumable(*output_, record_, options, notices);
  output_->claim(fmt::format("{:016x}", random_number()), quiet_lease_seconds(options));
  notices.clear();
  const auto stored = find_resumable(*output_, record_, options, notices);
  for (const auto& notice : notices) print_lines(job.name, notice);
  if (stored) {
    if (options.reducers != 0 && stored->reduces == 0) {
      refuse("cannot resume: -R was not given before; give --overwrite to start again");
    }
    record_.id = stored->id;
    // Version 1 stored only an R that was given, and had another default.
    record_.reduces = stored->reduces != 0 ? stored->reduces
                                           : default_reducers(estimated_size(record_.inputs),
                                                              usual_input_per_part, 64);
    if (stored->workers != 0) {
      record_.split_size = stored->split_size;
      record_.workers = stored->workers;
    }
    output_->recover({});
  } else {
    if (record_.reduces == 0) record_.reduces = default_reducers(estimated_size(record_.inputs));
    output_->clear();
  }
  if (!stored || stored->program != record_.program || stored->workers == 0)
    store_job(metadata_, record_);
  choose_places(options);
  Options before;
  if (const auto state = load_state(metadata_.checkpoint(), record_.id, notices))
    apply_settings(state->settings, carried_options(before));
  if (!stored && !intermediate_.empty()) metadata_.discard(intermediate_);
  if (stored && !(options.store + before.intermediate).empty()) {
    if (const std::size_t lost = forget_lost_stages(before.intermediate != options.intermediate)) {
      print_lines(
          job.name,
          fmt::format("the output of a stage is not in the store; running again from stage {}",
                      lost));
    }
  }
  StateFiles(metadata_).store({.job = record_.id, .settings = carried_settings(options)});
  status_writer.open(*output_, job.name, options.command, stored.has_value());
}

// With the job's id in the path, a frozen master of a replaced job cannot find its way in.
void PipelineCheckpoint::choose_places(const Options& options) {
  const std::string name = fmt::format("stages-{:016x}", record_.id);
  places_.metadata = places_.earlier = join(metadata_.checkpoint(), name);
  places_.last = join(join(output_->parts_path(), checkpoint_name), name);
  if (!options.intermediate.empty()) {
    intermediate_ = join(file_system_of(options.intermediate)->normal_path(options.intermediate),
                         fmt::format(".pipeline-{:016x}", checksum(metadata_.path())));
    places_.earlier = join(join(intermediate_, checkpoint_name), name);
  }
  // Private, as the stages hold copies of the options and of the input.
  if (make_directory(places_.metadata, 0700)) sync_directory(metadata_.checkpoint());
  for (const auto& stage : list_directory(places_.metadata)) {
    if (stage.find('.') == std::string::npos)
      fence_launches(join(join(places_.metadata, stage), checkpoint_name));
  }
}

bool PipelineCheckpoint::has_its_files(std::size_t stage) const {
  if (!exists(join(path_of(stage), success_name)))
    return true;  // it is unfinished, or no longer needed
  const auto report = report_from_json(read_file(join(path_of(stage), report_name)));
  return report && std::ranges::all_of(report->files, [&](const std::string& name) {
           for (const auto& directory : {places_.files_of(stage, false),
                                         places_.files_of(stage, true), output_->parts_path()}) {
             if (const auto status = find_status(join(directory, name))) return status->whole;
           }
           return false;
         });
}

std::size_t PipelineCheckpoint::forget_lost_stages(bool all) {
  std::size_t begun = 0;
  while (exists(path_of(begun + 1, ".h5"))) ++begun;
  all |= exists(path_of(0, ".lost"));  // a launch was killed in what follows
  std::size_t first = 1;
  while (!all && first <= begun && has_its_files(first)) ++first;
  if (first > begun) return 0;
  // It may have read any stage before it.
  for (std::size_t stage = 1; stage < first; ++stage) {
    if (!exists(path_of(stage))) first = 1;
  }
  metadata_.put(path_of(0, ".lost"), "");
  for (std::size_t stage = first; stage <= begun; ++stage) {
    for (const char* suffix : {".parts", ".read", ".report"})
      metadata_.discard(path_of(stage, suffix));
    remove(stage);
  }
  metadata_.discard(path_of(0, ".lost"));
  return first;
}

std::vector<std::string> PipelineCheckpoint::input_paths() const {
  std::vector<std::string> paths;
  paths.reserve(record_.inputs.size());
  for (const InputFile& file : record_.inputs) {
    paths.push_back(file.selector.empty() ? file.path : file.path + ':' + file.selector);
  }
  return paths;
}

std::string PipelineCheckpoint::path_of(std::size_t stage, const char* suffix) const {
  return places_.metadata_of(stage) + suffix;
}

void PipelineCheckpoint::require_same_reads(std::size_t stage) {
  auto read = load_record(path_of(stage, ".read"));
  if (!read) return;
  JobRecord now = *read;
  for (auto* files : {&now.inputs, &now.side_data}) {
    for (InputFile& file : *files) {
      if (file.changed_ns != 0) file.changed_ns = status_of(file.path).changed_ns;
    }
  }
  if (require_same_bytes(*read, read->digests, now, output_->name()))
    metadata_.put(path_of(stage, ".read"), encode_checkpoint(*read));
}

std::optional<JobRecord> PipelineCheckpoint::record_of(std::size_t stage) const {
  return load_record(path_of(stage, ".h5"));
}

std::optional<std::string> PipelineCheckpoint::begin(std::size_t stage, const JobSpec& job,
                                                     Options options) {
  if (metadata_.taken_over())
    throw Fatal(quote(output_->name()) + " was taken over by another launch");
  const bool reads_inputs = options.inputs == input_paths();
  // Only what lies outside the pipeline: an earlier stage's files may be gone by now.
  options.inputs.clear();
  options.output = output_->name();
  std::uint64_t unused = 0;
  JobRecord wanted = describe_job(job, options, unused, places_.earlier);
  if (reads_inputs) add_dependencies(wanted, job.inputs[0], record_.inputs, options.output);
  if (auto stored = record_of(stage)) {
    stored->program = wanted.program;
    require_same_job(*stored, wanted, options);
    require_same_reads(stage);
  } else {
    metadata_.put(path_of(stage, ".h5"), encode_checkpoint(wanted), 0600);
  }
  if (exists(path_of(stage, ".report"))) return read_sealed(path_of(stage, ".report"));
  if (!exists(join(path_of(stage), success_name))) return std::nullopt;
  const std::string report = read_file(join(path_of(stage), report_name));
  end(stage, report);
  return report;
}

void PipelineCheckpoint::end(std::size_t stage, const std::string& report) {
  metadata_.put(path_of(stage, ".report"), sealed(report));
}

void PipelineCheckpoint::remove(std::size_t stage) {
  for (const auto& path :
       {path_of(stage), places_.files_of(stage, false), places_.files_of(stage, true)})
    metadata_.discard(path);
}

std::vector<std::string> PipelineCheckpoint::parts(std::size_t stage) {
  if (exists(path_of(stage, ".parts")))
    return from_bytes<std::vector<std::string>>(read_sealed(path_of(stage, ".parts")));
  std::vector<std::string> parts;
  std::uint64_t size = 0;
  for (const auto& name : list_directory(places_.files_of(stage, false))) {
    if (!is_part_name(name)) continue;
    const std::string path = join(places_.files_of(stage, false), name);
    if ((size += status_of(path).size) > largest_result) {
      throw Fatal(
          "a stage's output is past the 256 MiB that a program may read; make it side data");
    }
    parts.push_back(read_file(path));
  }
  metadata_.put(path_of(stage, ".parts"), sealed(to_bytes(parts)), 0600);
  return parts;
}

void PipelineCheckpoint::commit(std::size_t stage, JobReport& report) {
  require_unchanged_inputs(record_, {});
  for (std::size_t earlier = 1; earlier < stage; ++earlier) {
    if (const auto read = load_record(path_of(earlier, ".read")))
      require_unchanged_inputs(*read, read->digests);
  }
  report.names_skipped = names_skipped_;
  output_->move_in(places_.files_of(stage, true), report.files);
  status_.close(report);
  output_->commit(to_json(report));
  if (!intermediate_.empty()) metadata_.discard(intermediate_);
}

void PipelineCheckpoint::abandon(JobReport& report) noexcept {
  try {
    if (!metadata_.claimed()) return;
    status_.close(report);
    metadata_.put(join(metadata_.path(), report_name), to_json(report));
  } catch (const std::exception&) {
    return;  // the job's own message is the one to give
  }
}

}  // namespace mr::detail
