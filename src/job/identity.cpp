#include "job/identity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/buffer.hpp"
#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "format/output_names.hpp"
#include "job/settings.hpp"

namespace mr::detail {
namespace {

std::uint64_t program_checksum(const ProgramSpec& spec) {
  if (spec.source_digest) return checksum(spec.source_digest());
  static const std::uint64_t sum = [] {
    const File program = File::open("/proc/self/exe");
    const Buffer piece(256 * KiB);
    std::string sums;
    for (std::uint64_t at = 0; at < program.status().size; at += piece.size()) {
      const std::size_t size = program.read_at(at, piece.data(), piece.size());
      sums += std::to_string(checksum({piece.data(), size}));
    }
    return checksum(sums);
  }();
  return sum;
}

std::string steps_of(const JobSpec& job) {
  std::string steps = job.types + (job.make_reducer ? " reduce" : "") +
                      (job.partition ? " partition" : "") + (job.by_range ? " range" : "") +
                      (job.splits_keys ? " split" : "") + (job.group ? " group" : "") +
                      (job.stages ? " stages" : "");
  for (const InputSpec& input : job.inputs) steps += input.format;
  return steps.append(job.writer.extension);
}

// A record's `types` has a line for its steps, and then one for each method that its readers name.
std::string_view line_of_types(const JobRecord& record, std::size_t index) {
  std::string_view rest = record.types;
  for (; index > 0; --index) rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
  return rest.substr(0, rest.find('\n'));
}

std::string files_change(const char* kind, const std::vector<InputFile>& stored,
                         const std::vector<InputFile>& wanted) {
  const auto [was, is] = std::mismatch(stored.begin(), stored.end(), wanted.begin(), wanted.end());
  const auto lacks = [](const std::vector<InputFile>& files, const InputFile& file) {
    return std::none_of(files.begin(), files.end(),
                        [&](auto& each) { return each.path == file.path; });
  };
  if (was != stored.end() && lacks(wanted, *was)) {
    return fmt::format("the {} {} is no longer there, or no longer named", kind, quote(was->path));
  }
  if (is != wanted.end() && lacks(stored, *is)) {
    return fmt::format("the {} {} is new", kind, quote(is->path));
  }
  if (was == stored.end() && is == wanted.end()) return {};
  if (was == stored.end() || is == wanted.end() || was->path != is->path) {
    return fmt::format("the {} files are in another order", kind);
  }
  if (was->raw != is->raw)
    return was->raw ? "--raw was given before" : "--raw was not given before";
  if (was->selector != is->selector) {
    return fmt::format("{} was read for {} and is now for {}", quote(is->path),
                       quote(was->selector), quote(is->selector));
  }
  if (was->size == is->size) return fmt::format("the {} {} was modified", kind, quote(is->path));
  return fmt::format("the {} {} had {} bytes and now has {}", kind, quote(is->path), was->size,
                     is->size);
}

std::vector<std::string> values_of(const std::vector<Setting>& settings, const std::string& name) {
  std::vector<std::string> values;
  for (const Setting& setting : settings) {
    if (setting.name == name) values.push_back(setting.value);
  }
  return values;
}

// Never shows a value, which may be a password: only the NAME of a NAME=VALUE that both have.
std::string option_change(const std::string& option, const std::vector<std::string>& stored,
                          const std::vector<std::string>& wanted) {
  if (stored == wanted) return {};
  // A later build may have added an option, which is off.
  const bool is_off =
      wanted.size() == 1 && (wanted[0] == "false" || wanted[0] == "0" || wanted[0].empty());
  if (stored.empty()) return is_off ? "" : option + " was not given before";
  if (wanted.empty()) return option + " is no longer given";
  const auto [was, is] = std::ranges::mismatch(stored, wanted);
  if (was != stored.end() && is != wanted.end()) {
    const std::string name = was->substr(0, was->find_first_of("= "));
    if (was->starts_with(name + '=') && is->starts_with(name + '='))
      return fmt::format("{} {} has changed", option, escape_controls(name));
  }
  return option + " has changed";
}

std::string first_change(const JobRecord& stored, const JobRecord& wanted, const Options& options) {
  const auto changed = [](const std::string& what, const auto& was, const auto& is) {
    return fmt::format("{} was {} and is now {}", what, was, is);
  };
  if (stored.name != wanted.name) return changed("the job", quote(stored.name), quote(wanted.name));
  for (const auto* settings : {&stored.options, &wanted.options}) {
    for (const Setting& setting : *settings) {
      std::string change = option_change(setting.name, values_of(stored.options, setting.name),
                                         values_of(wanted.options, setting.name));
      if (!change.empty()) return change;
    }
  }
  if (line_of_types(stored, 0) != line_of_types(wanted, 0))
    return "the job's types or steps have changed";
  if (stored.delimiter != wanted.delimiter) {
    return changed("--delimiter", quote(stored.delimiter), quote(wanted.delimiter));
  }
  if (stored.compress != wanted.compress) {
    return changed("--compress", quote(stored.compress), quote(wanted.compress));
  }
  if (stored.record_size != wanted.record_size) {
    return changed("--record-size", stored.record_size, wanted.record_size);
  }
  if (options.reducers != 0 && stored.reduces != 0 && options.reducers != stored.reduces) {
    return changed("-R", stored.reduces, options.reducers);
  }
  std::string inputs = files_change("input", stored.inputs, wanted.inputs);
  if (!inputs.empty()) return inputs;
  const std::string method(line_of_types(wanted, 1));
  if (stored.types != wanted.types) {
    return "its input is now read in another way than when it began, as after an upgrade" +
           (method.empty() ? "" : " (" + method + ")");
  }
  return files_change(method.empty() ? "side data" : "source or side data", stored.side_data,
                      wanted.side_data);
}

}  // namespace

InputListing list_main_inputs(std::vector<std::string> paths, const Options& options,
                              bool skip_underscores) {
  if (!options.files_from.empty())
    std::ranges::move(read_path_list(options.files_from), std::back_inserter(paths));
  InputListing listing =
      list_inputs(paths, options.output, skip_underscores, {options.include, options.exclude});
  if (listing.files.empty() && listing.filtered > 0)
    refuse("--include and --exclude leave no input file");
  return listing;
}

JobRecord describe_job(const JobSpec& job, const Options& options, std::uint64_t& names_skipped,
                       const std::string& except_under) {
  JobRecord record{.id = random_number(),
                   .name = job.name,
                   .types = steps_of(job),
                   .program = program_checksum(job.program),
                   .directory = std::filesystem::current_path(),
                   .options = read_settings(job.program.options),
                   .patterns = options.inputs,
                   .files_from = options.files_from,
                   .compress = options.compress,
                   .delimiter = options.delimiter,
                   .record_size = options.record_size};
  Options named = options;
  for (Setting& setting : read_settings(identifying_options(named))) {
    if (!setting.value.empty()) record.options.push_back(std::move(setting));
  }
  const auto others = [&](std::vector<std::string> paths) {
    std::erase_if(
        paths, [&](auto& path) { return !except_under.empty() && path.starts_with(except_under); });
    return paths;
  };
  for (std::uint32_t index = 0; index < job.inputs.size(); ++index) {
    const InputSpec& input = job.inputs[index];
    const bool skips = input.traits.skips_underscores;
    InputListing listing = input.paths ? list_inputs(others(input.paths()), options.output, skips)
                                       : list_main_inputs(others(options.inputs), options, skips);
    names_skipped += listing.skipped;
    add_dependencies(record, input, listing.files, options.output);
    for (InputFile& file : listing.files) {
      file.input = index;
      file.raw = options.raw;
      record.inputs.push_back(std::move(file));
    }
  }
  if (job.blank_records) record.inputs = {{"", *job.blank_records * options.record_size}};
  std::vector<std::string> side_data;
  for (const auto& path : job.side_data) side_data.push_back(path());
  std::erase(side_data, "");
  std::ranges::move(list_inputs(others(side_data), options.output).files,
                    std::back_inserter(record.side_data));
  return record;
}

void add_dependencies(JobRecord& record, const InputSpec& input,
                      const std::vector<InputFile>& files, const std::string& output) {
  if (!input.make_reader) return;
  const auto reader = input.make_reader();
  std::set<std::string> paths;
  std::set<std::string> methods;
  for (const InputFile& file : files) {
    const Dependencies found = reader->dependencies(file.path, file.selector);
    paths.insert(found.files.begin(), found.files.end());
    if (!found.method.empty()) methods.insert(found.method);
  }
  for (const std::string& method : methods) record.types += '\n' + method;
  std::ranges::move(list_inputs({paths.begin(), paths.end()}, output).files,
                    std::back_inserter(record.side_data));
}

void follow_stage_files(JobRecord& stored, const JobRecord& wanted) {
  const auto follow = [](std::vector<InputFile>& was, const std::vector<InputFile>& is) {
    for (std::size_t i = 0; i < std::min(was.size(), is.size()); ++i) {
      const std::size_t tail = is[i].path.rfind(stages_infix);
      if (tail == std::string::npos || !was[i].path.ends_with(is[i].path.substr(tail))) continue;
      was[i].path = is[i].path;
      was[i].modified_ns = is[i].modified_ns;
    }
  };
  follow(stored.inputs, wanted.inputs);
  follow(stored.side_data, wanted.side_data);
}

bool has_form_of(const JobRecord& stored, const JobSpec& job) {
  return line_of_types(stored, 0) == steps_of(job);
}

void require_same_job(const JobRecord& stored, const JobRecord& wanted, const Options& options) {
  const std::string change = first_change(stored, wanted, options);
  if (!change.empty()) {
    refuse(
        fmt::format("cannot resume the unfinished job in {}: {}; give --overwrite to start again{}",
                    quote(options.output), change,
                    options.output.starts_with("table:") ? ", which removes no row" : ""));
  }
  if (stored.program != wanted.program && !options.accept_rebuilt) {
    refuse(fmt::format(
        "the program was {} since the unfinished job in {} began; give "
        "--accept-rebuilt to keep its finished tasks, or --overwrite to start again",
        wanted.types.starts_with("python") ? "edited" : "rebuilt", quote(options.output)));
  }
}

}  // namespace mr::detail
