#include "job/settings.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "base/budget.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/codec/compression.hpp"

namespace mr::detail {
namespace {

std::string name_of(const JobOption& option) {
  return option.names.substr(option.names.rfind(',') + 1);
}

template <class T>
void assign(T& variable, const std::string& text) {
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    variable.push_back(text);
  } else if constexpr (std::is_same_v<T, std::string>) {
    variable = text;
  } else if constexpr (std::is_same_v<T, bool>) {
    variable = text == "true";
  } else if constexpr (std::is_same_v<T, Size>) {
    assign(variable.bytes, text);
  } else {
    std::from_chars(text.data(), text.data() + text.size(), variable);
  }
}

}  // namespace

std::vector<Setting> read_settings(const std::vector<JobOption>& options) {
  std::vector<Setting> settings;
  for (const JobOption& option : options) {
    const auto read = [&]<class T>(const T* variable) {
      if constexpr (std::is_same_v<T, std::vector<std::string>>) {
        for (const auto& item : *variable) settings.push_back({name_of(option), item});
      } else if constexpr (std::is_same_v<T, Size>) {
        settings.push_back({name_of(option), std::to_string(variable->bytes)});
      } else {
        settings.push_back({name_of(option), fmt::format("{}", *variable)});
      }
    };
    std::visit(read, option.target);
  }
  return settings;
}

void apply_settings(const std::vector<Setting>& settings, const std::vector<JobOption>& options) {
  for (const JobOption& option : options) {
    if (auto* const* list = std::get_if<std::vector<std::string>*>(&option.target))
      (*list)->clear();
    for (const Setting& setting : settings) {
      if (setting.name != name_of(option)) continue;
      std::visit([&](auto* variable) { assign(*variable, setting.value); }, option.target);
    }
  }
}

std::vector<JobOption> carried_options(Options& options) {
  return {{"--attempts", "", &options.attempts},
          {"--backups", "", &options.backups},
          {"--as", "", &options.role},
          {"--db", "", &options.db},
          {"--flush-interval", "", &options.flush_interval},
          {"--intermediate", "", &options.intermediate},
          {"--skip-bad-records", "", &options.skip_bad_records},
          {"--store", "", &options.store},
          {"--task-timeout", "", &options.task_timeout},
          {"--worker-timeout", "", &options.worker_timeout}};
}

std::vector<JobOption> identifying_options(Options& options) {
  // Not --include and so on, which may be names of the job's own.
  return {{"mrapp's --exclude", "", &options.exclude},
          {"mrapp's --include", "", &options.include},
          {"mrapp's --suffix", "", &options.suffix}};
}

std::string part_suffix(const JobSpec& job, const Options& options) {
  const bool names_format =
      !options.suffix.empty() && options.suffix != ".gz" && options.suffix != ".zst";
  std::string suffix = names_format ? options.suffix : std::string(job.writer.extension);
  if (options.compress.empty() || compression_by_name(suffix) != Compression::plain) return suffix;
  return suffix + (options.compress == "gzip" ? ".gz" : ".zst");
}

void take_compression_from_suffix(const JobSpec& job, Options& options) {
  const std::string& suffix = options.suffix;
  if (suffix.empty()) return;
  if (!suffix.starts_with('.') || suffix.size() > 64 || suffix.find('/') != std::string::npos ||
      escape_controls(suffix) != suffix)
    refuse("--suffix starts with a dot, as in .jsonl.zst, and is part of a name");
  if (job.writer.binary || options.output.starts_with("table:"))
    refuse("--suffix is for text output");
  if (compression_by_name(suffix) == Compression::plain) return;
  const std::string named = suffix.ends_with(".gz")    ? "gzip"
                            : suffix.ends_with(".zst") ? "zstd"
                                                       : "";
  if (named.empty()) refuse("of compressed parts, --suffix can make only .gz and .zst");
  if (!options.compress.empty() && options.compress != named)
    refuse("--suffix and --compress disagree");
  options.compress = named;
}

std::vector<Setting> carried_settings(Options options) {
  return read_settings(carried_options(options));
}

namespace {

void check_steps(const JobSpec& job, const Options& options, bool is_stage) {
  const InputSpec& first = job.inputs[0];
  const bool named = !options.inputs.empty() || !options.files_from.empty();
  if (job.program.command || job.program.tool)
    refuse("this job is a command, which only mr::main runs");
  if (job.stages && is_stage) refuse("a stage cannot have stages");
  if (job.stages && !named) refuse("name at least one input");
  if (job.stages) return;
  if (!first.make_mapper && job.inputs.size() == 1) refuse("the job has no map");
  if (named && (job.blank_records || !first.make_mapper)) refuse("this job takes no INPUT");
  if (!named && !is_stage && !job.blank_records && first.make_mapper)
    refuse("name at least one input");
  if (first.has_writer && (job.make_reducer || job.inputs.size() > 1)) {
    refuse("a map with a writer must be the job's only step");
  }
  bool reads_text = false;
  for (const InputSpec& input : job.inputs) {
    reads_text |= input.make_mapper && input.format.empty();
    if (!input.format.empty() && !input.make_reader) refuse("mr::Items is for mr::run_in_memory");
  }
  if (!reads_text && (!options.delimiter.empty() || options.record_size != 0)) {
    refuse("this job reads a format of its own, and takes no --delimiter or --record-size");
  }
  if (!options.compress.empty() && job.writer.binary) refuse("--compress is for text output");
}

}  // namespace

void check_options(const JobSpec& job, const Options& options, bool is_stage) {
  check_steps(job, options, is_stage);
  if (!options.compress.empty() && options.compress != "gzip" && options.compress != "zstd") {
    refuse("--compress takes gzip or zstd");
  }
  if (const auto lack = lack_of(Compression::zstd); options.compress == "zstd" && !lack.empty())
    refuse(lack);
  if (job.splits_keys && (job.make_combiner || job.group)) {
    refuse("a job that splits equal keys among partitions cannot combine or group them");
  }
  if (options.output.empty()) refuse("name the output directory with -o");
  if (job.blank_records &&
      (options.record_size == 0 || *job.blank_records > INT64_MAX / options.record_size)) {
    refuse("this job needs a --record-size, and less than 8 EiB of records");
  }
  if (options.memory != 0 && options.memory < Budget::minimum) {
    refuse("--memory is too small to work; the minimum is " + format_bytes(Budget::minimum));
  }
  if (options.reducers > max_reducers) refuse("-R can be at most " + format_count(max_reducers));
  if (options.delimiter.size() > 1024) refuse("--delimiter can be at most 1,024 bytes");
  if (options.record_size != 0 && !options.delimiter.empty()) {
    refuse("give --record-size or --delimiter, not both");
  }
  if (options.attempts == 0) refuse("--attempts must be at least 1");
  if (!(options.worker_timeout >= 0.5)) refuse("--worker-timeout must be at least 0.5 seconds");
  for (const double seconds : {options.time_limit, options.flush_interval, options.task_timeout}) {
    if (!std::isfinite(seconds) || seconds < 0) refuse("a time must be 0 or more seconds");
  }
}

}  // namespace mr::detail
