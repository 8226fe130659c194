#include "cli/command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <filesystem>

#include "base/errors.hpp"
#include "base/fs/file_system.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "cli/parsing.hpp"
#include "cli/standard_streams.hpp"
#include "cli/status_command.hpp"
#include "format/input/input.hpp"
#include "format/output_names.hpp"
#include "job/launcher_protocol.hpp"
#include "job/settings.hpp"
#include "mr/detail/embedding.hpp"
#include "output/checkpoint_files.hpp"
#include "output/output_committer.hpp"
#include "table/job/active_job.hpp"

namespace mr::detail {
namespace {

std::string unescape(std::string_view text) {
  constexpr std::string_view letters = "nrt0\\";
  constexpr std::string_view meanings("\n\r\t\0\\", 5);
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    unsigned char byte = 0;
    if (rest.size() >= 2 && rest[0] == '\\' && letters.find(rest[1]) != std::string_view::npos) {
      bytes += meanings[letters.find(text[++at])];
    } else if (rest.size() >= 4 && rest.starts_with("\\x") &&
               std::from_chars(&rest[2], &rest[2] + 2, byte, 16).ptr == &rest[2] + 2) {
      bytes += static_cast<char>(byte);
      at += 3;
    } else {
      bytes += rest[0];
    }
  }
  return bytes;
}

// A job's own option of some name may be older than ours.
bool is_free(CLI::App& app, const char* name) { return app.get_option_no_throw(name) == nullptr; }

// Those that may differ from one launch of a job to the next.
void add_launch_options(CLI::App& app, Invocation& invocation) {
  Options& options = invocation.options;
  app.option_defaults()->group("Resources");
  if (is_free(app, "-j") && is_free(app, "--jobs"))
    add_count(app, "-j,--jobs", invocation.processes, false,
              "Use N cores of this machine, with no mpirun");
  add_size(app, "--memory", options.memory, "For each worker, such as 512M (half of its share)");
  app.add_option("--scratch", options.scratch, "A node-local directory ($TMPDIR)")
      ->type_name("DIR");
  app.add_option("--store", options.store, "The chunk store, for store:/PATH ($MRAPP_STORE)")
      ->type_name("DIR");
  app.add_option("--intermediate", options.intermediate, "Where in it a pipeline keeps its stages")
      ->type_name("PATH");
  app.add_flag("--local", options.local, "Run every task on the main thread, for a debugger");
  app.add_flag("--quiet", options.quiet, "Print no progress or summary");
  app.set_config("--config", "", "Read options from a TOML or INI file")->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);

  app.option_defaults()->group("Failures");
  add_time(app, "--time-limit", options.time_limit, "Stop, resumable, before this: 90m, 1:30:00");
  add_time(app, "--flush-interval", options.flush_interval,
           "Copy map output to OUT so often (180)");
  add_time(app, "--worker-timeout", options.worker_timeout, "A worker silent so long is dead (30)");
  add_time(app, "--task-timeout", options.task_timeout, "Fail an attempt that stands still (off)");
  add_count(app, "--attempts", options.attempts, false, "Tries of each task (4)");
  add_count(app, "--skip-bad-records", options.skip_bad_records, true,
            "Skip up to N records that fail twice (0)");
  app.add_flag("--backups,!--no-backups", options.backups, "Run a slow task twice (on)");
  app.add_flag("--accept-rebuilt", options.accept_rebuilt, "Resume though the program has changed");
  add_database_options(app, options);
}

void add_job_option(CLI::App& app, const JobOption& option) {
  const auto add = [&]<class T>(T* variable) {
    if constexpr (std::is_same_v<T, bool>) {
      app.add_flag(option.names, *variable, option.help);
    } else if constexpr (std::is_same_v<T, Size>) {
      add_size(app, option.names, variable->bytes, option.help.c_str());
    } else {
      CLI::Option* added = app.add_option(option.names, *variable, option.help);
      if (!option.names.starts_with('-')) added->required();
      if constexpr (std::is_unsigned_v<T>) added->transform(whole_number(true));
      if constexpr (std::is_same_v<T, std::vector<std::string>>) {
        added->allow_extra_args(false)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
      }
    }
  };
  std::visit(add, option.target);
}

int run_command(const JobSpec& job, const std::vector<std::string>& inputs) {
  if (inputs.empty()) refuse("name at least one input");
  // With no job to stop, these end the program.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  try {
    job.program.command(inputs);
    return 0;
  } catch (const Fatal& error) {
    print_lines(job.name, error.what());
    return static_cast<int>(Status::failed);
  }
}

// With no text that was given to one of the job's own options, since that may be a password.
std::string shown_command(const CLI::App& app, const JobSpec& job, const Options& options) {
  constexpr std::size_t most_inputs = 8;
  std::string command = app.get_name();
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() == 0 || option->get_name() == "INPUT") continue;
    const auto own = std::ranges::find_if(job.program.options, [&](const JobOption& each) {
      return option->check_name(each.names.substr(each.names.rfind(',') + 1));
    });
    const bool is_secret = option->get_name() == "--locks" ||
                           (own != job.program.options.end() &&
                            (std::holds_alternative<std::string*>(own->target) ||
                             std::holds_alternative<std::vector<std::string>*>(own->target)));
    if (option->nonpositional()) command += ' ' + option->get_name();
    if (option->get_expected_min() > 0) {
      command += is_secret ? " ..." : fmt::format(" {}", fmt::join(option->results(), " "));
    } else if (option->results().back() == "false") {
      command += "=false";
    }
  }
  for (std::size_t i = 0; i < std::min(options.inputs.size(), most_inputs); ++i)
    command += ' ' + options.inputs[i];
  return command + (options.inputs.size() > most_inputs ? " ..." : "");
}

Invocation read_job(const std::string& command, std::vector<std::string> arguments,
                    const JobSpec& job) {
  Invocation invocation;
  Options& options = invocation.options;
  const std::string& example = job.program.example;
  CLI::App app(job.program.description +
                   (example.empty() ? "" : fmt::format("\n\nExample: {} {}\n", command, example)),
               command);
  app.get_formatter()->column_width(32);
  for (const JobOption& option : job.program.options) add_job_option(app, option);
  add_paths(app, "INPUT", options.inputs,
            job.program.command ? "Files, directories and globs"
                                : "Files, directories and globs; - is standard input");

  if (job.program.rewrite_arguments) job.program.rewrite_arguments(arguments);
  if (job.program.command) {
    parse(app, arguments);
    if (only_asked_for_output()) return {0};
    return {run_command(job, options.inputs)};
  }

  app.option_defaults()->group("Input and output");
  app.add_option("--files-from", options.files_from, "More inputs, one on each line")
      ->type_name("LIST");
  app.add_option("--compress", options.compress, "Compress the parts")->type_name("gzip|zstd");
  app.add_option("-o,--output", options.output, "The output directory; - prints the result")
      ->type_name("OUT");
  app.add_flag("--overwrite", options.overwrite, "Replace the job that is in OUT");
  const auto add_patterns = [&](const char* name, std::vector<std::string>& list,
                                const char* help) {
    if (is_free(app, name))
      add_job_option(app, {name, help, &list}), app.get_option(name)->type_name("GLOB");
  };
  add_patterns("--include", options.include, "Read only files with such a name; may be repeated");
  add_patterns("--exclude", options.exclude, "Leave out such files and directories");
  if (is_free(app, "--suffix"))
    app.add_option("--suffix", options.suffix, "Of each part; .gz and .zst compress it")
        ->type_name(".EXT");
  if (is_free(app, "--reducers"))
    add_count(app, "-R,--reducers", options.reducers, false, "Output files (by the input's size)");
  add_size(app, "--split-size", options.split_size, "Input for each map task (up to 64M, mostly)");
  app.add_option("--delimiter", options.delimiter, "What ends a record, such as '\\0' (LF or CRLF)")
      ->check(not_empty);
  add_size(app, "--record-size", options.record_size, "Records have this size, and no ending");
  if (is_free(app, "--raw")) {
    app.add_flag("--raw", options.raw,
                 "Take inputs as plain bytes, even if compressed or archives");
  }
  add_launch_options(app, invocation);
  parse(app, arguments);
  options.command = shown_command(app, job, options);
  take_default_store(options);
  options.delimiter = unescape(options.delimiter);
  if (&job == &table_load_job()) name_loaded_table(options);
  if (tables::names_tables(job, options)) take_default_database(options);
  invocation.job_options = read_settings(job.program.options);
  return invocation;
}

// A table's job may be named by the directory that has its checkpoint.
void name_table_of_output(Options& options) {
  std::filesystem::path out = std::filesystem::path(options.output).lexically_normal();
  if (!out.has_filename()) out = out.parent_path();
  const std::string db = out.parent_path().parent_path() / ".";
  if (!scheme_of(options.output).empty() || out.parent_path().filename() != "loads" ||
      !exists(join(db, "FORMAT")))
    return;
  options.db = db;
  options.output = std::string(tables::table_scheme) + out.filename().string();
}

Invocation read_resume(const std::string& command, const std::vector<std::string>& arguments,
                       std::span<const JobSpec> jobs) {
  const auto parse_into = [&](Invocation& invocation) {
    Options& options = invocation.options;
    CLI::App app("Carry on with an unfinished job, at any rank count", command);
    app.get_formatter()->column_width(32);
    app.add_option("OUT", options.output, "The job's output directory")->required();
    add_launch_options(app, invocation);
    parse(app, arguments);
    take_default_store(options);
    options.command = command + ' ' + options.output;
    name_table_of_output(options);
  };
  Invocation typed;
  parse_into(typed);
  Options& given = typed.options;
  if (tables::is_table(given.output)) take_default_database(given);
  const std::string out = quote(given.output);
  const auto output = make_committer(given);
  if (exists(join(output->metadata().path(), success_name))) {
    const std::string loss = output->loss_of_finished();
    refuse(loss.empty() ? "the job in " + out + " has finished" : loss);
  }
  const std::string checkpoint = output->metadata().checkpoint();
  std::vector<std::string> notices;
  const auto stored = exists(checkpoint) ? load_job(checkpoint, notices) : std::nullopt;
  if (!stored) {
    refuse((notices.empty() ? "there is no job to resume in " + out : notices[0]) +
           "; run the job's own command");
  }
  const auto job = std::ranges::find(jobs, stored->name, &JobSpec::name);
  const bool loads_table = stored->name == table_load_job().name;
  if (job == jobs.end() && !loads_table) {
    refuse(
        fmt::format("the job in {} is {}, which this program does not have; run the job's own "
                    "command again",
                    out, quote(stored->name)));
  }
  Invocation invocation{
      {}, static_cast<std::uint32_t>(job - jobs.begin()), {}, stored->options, stored->directory};
  invocation.loads_table = loads_table;
  Options& options = invocation.options;
  if (const auto state = load_state(checkpoint, stored->id, notices)) {
    apply_settings(state->settings, carried_options(options));
  }
  parse_into(invocation);
  apply_settings(stored->options, identifying_options(options));
  if (std::filesystem::current_path() != stored->directory) {
    if (!tables::is_table(options.output)) options.output = absolute_path(options.output);
    if (!given.db.empty()) options.db = absolute_path(given.db);
    if (!given.store.empty()) options.store = std::filesystem::absolute(given.store);
    if (!options.scratch.empty()) options.scratch = std::filesystem::absolute(options.scratch);
  }
  options.inputs = stored->patterns;
  options.files_from = stored->files_from;
  options.reducers = stored->reduces;
  options.compress = stored->compress;
  options.delimiter = stored->delimiter;
  options.record_size = stored->record_size;
  options.raw = std::ranges::any_of(stored->inputs, &InputFile::raw);
  return invocation;
}

std::string usage(const std::string& program, std::span<const JobSpec> jobs) {
  std::string text = fmt::format(
      "Usage: [mpirun -np N] {0} JOB [OPTIONS] INPUT... -o OUT\n"
      "       {0} JOB -j CORES [OPTIONS] INPUT... -o OUT\n"
      "       [mpirun -np N] {0} resume OUT\n"
      "       [mpirun -np N] {0} fs VERB ... --store DIR\n"
      "       [mpirun -np N] {0} table VERB ... --db DIR\n"
      "       {0} status OUT\n\nJobs:\n",
      program);
  for (const JobSpec& job : jobs)
    text += fmt::format("  {:<12}{}\n", job.name, job.program.description);
  return text + fmt::format("\nEach has its own help, with an example: {} help JOB\n", program);
}

Invocation read_named(const std::string& program, std::vector<std::string> arguments,
                      std::span<const JobSpec> jobs) {
  if (arguments.empty()) refuse(fmt::format("name a job; see {} --help", program));
  const std::string first = arguments.front();
  arguments.erase(arguments.begin());
  const auto is_job = [&](const std::string& name) {
    return std::ranges::count(jobs, name, &JobSpec::name) > 0;
  };
  if (first == "help" && !is_job(first)) {
    arguments.emplace_back("--help");
    return read_named(program, arguments, jobs);
  }
  if (first == "--help" || first == "-h" || first == "--version") {
    fmt::print("{}", first == "--version" ? "mrapp " MR_VERSION "\n" : usage(program, jobs));
    throw Answered{};
  }
  if (first == "status" && !is_job(first)) {
    run_status(program + " status", arguments);
    return {0};
  }
  if (first == "fs" && !is_job(first)) return {.fs = read_fs_command(program + " fs", arguments)};
  if (first == "table" && !is_job(first)) {
    if (!take_load_verb(arguments)) {
      Invocation invocation;
      invocation.table = read_table_command(program + " table", arguments, invocation.options);
      return invocation;
    }
    Invocation invocation = read_job(program + " table load", arguments, table_load_job());
    invocation.loads_table = true;
    return invocation;
  }
  if (first == "resume") return read_resume(program + " resume", arguments, jobs);
  const auto job = std::ranges::find(jobs, first, &JobSpec::name);
  if (job == jobs.end()) {
    std::vector<std::string> names{"fs", "help", "resume", "status", "table"};
    for (const JobSpec& each : jobs) names.push_back(each.name);
    refuse(fmt::format("there is no job {}; {}see {} --help", quote(first),
                       suggestion(first, names), program));
  }
  if (job->program.tool) return {job->program.tool(arguments)};
  Invocation invocation = read_job(program + ' ' + first, arguments, *job);
  invocation.job = static_cast<std::uint32_t>(job - jobs.begin());
  return invocation;
}

// In a program of one job, the word could also be an input. But then an output is named.
bool is_command(const std::string& word, std::span<const std::string> arguments) {
  const auto names_output = [](const std::string& each) {
    return each.starts_with("-o") || each.starts_with("--output");
  };
  return !arguments.empty() && arguments[0] == word && !exists(word) &&
         std::ranges::none_of(arguments, names_output);
}

Invocation read_unnamed(const std::string& program, const std::vector<std::string>& arguments,
                        std::span<const JobSpec> jobs) {
  const bool is_job = !jobs[0].program.command;
  if (is_job && is_command("resume", arguments))
    return read_resume(program + " resume", {arguments.begin() + 1, arguments.end()}, jobs);
  if (!is_job || !is_command("status", arguments)) return read_job(program, arguments, jobs[0]);
  run_status(program + " status", {arguments.begin() + 1, arguments.end()});
  return {0};
}

// What would otherwise be refused only after the wait. The store and tables need their ranks.
void check_before_queueing(const JobSpec& job, const Invocation& invocation) {
  if (!invocation.directory.empty()) return;  // `resume` has checked its own
  Options options = invocation.options;
  if (options.output.empty() && !job.program.conclude) refuse("name the output directory with -o");
  std::erase_if(options.inputs, [](const std::string& path) {
    return tables::is_table(path) || !scheme_of(path).empty();
  });
  if (!options.files_from.empty()) status_of(options.files_from);
  for (const std::string& input : options.inputs) {
    if (!exists(input)) list_inputs({input}, "");  // a large tree is not walked on a login node
  }
}

}  // namespace

Options parse_options(const JobSpec& job, const std::vector<std::string>& arguments) try {
  return read_job(job.name, arguments, job).options;
} catch (const Answered&) {
  refuse("--help is only for a command line");
}

bool needs_ranks(const std::vector<std::string>& arguments, std::span<const JobSpec> jobs,
                 bool by_name) {
  if (only_asked_for_output()) return false;
  if (arguments.size() < 2) return true;
  if (!by_name) return !is_command("status", std::span(arguments).subspan(1));
  const auto job = std::ranges::find(jobs, arguments[1], &JobSpec::name);
  return job == jobs.end() ? arguments[1] != "status" && arguments[1] != "help"
                           : !job->program.tool;
}

Invocation read_command_line(std::vector<std::string> arguments, std::span<const JobSpec> jobs,
                             bool by_name) {
  const std::string program = std::filesystem::path(arguments.at(0)).filename();
  arguments.erase(arguments.begin());
  try {
    Invocation invocation =
        by_name ? read_named(program, arguments, jobs) : read_unnamed(program, arguments, jobs);
    if (!invocation.exit_status && only_asked_for_output()) {
      if (StandardStreams::are_used(invocation.options))
        refuse("a job that may be launched again cannot use - for its input or output");
      if (environment("MRAPP_CHECK_INPUTS") && !invocation.fs && !invocation.table)
        check_before_queueing(invocation.job_among(jobs), invocation);
      // A job that concludes has a last word, which only its exit status tells.
      const auto output = make_committer(invocation.options);
      fmt::print("{0}{1}{0}{2}{0}", '\0',
                 invocation.job_among(jobs).program.conclude ? "" : output->metadata().path(),
                 output->can_lose_parts() ? "store" : "");
      return {0};
    }
    if (invocation.options.time_limit == 0) invocation.options.time_limit = allocated_seconds();
    return invocation;
  } catch (const Answered&) {
    return {0};
  } catch (const std::exception& error) {
    print_lines(program, error.what());
    return {static_cast<int>(Status::refused)};
  }
}

}  // namespace mr::detail
