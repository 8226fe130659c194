#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/wire.hpp"
#include "cli/fs/command.hpp"
#include "cli/table/command.hpp"
#include "job/job_record.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr {

template <class Archive>
void serialize(Archive& archive, Options& options, unsigned /*version*/) {
  archive& options.inputs& options.output& options.overwrite& options.accept_rebuilt;
  archive& options.reducers& options.split_size& options.delimiter& options.record_size;
  archive& options.files_from& options.compress& options.raw;
  archive& options.memory& options.scratch& options.local& options.quiet;
  archive& options.time_limit& options.flush_interval& options.worker_timeout;
  archive& options.task_timeout& options.attempts& options.skip_bad_records& options.backups;
  archive& options.store& options.intermediate& options.db& options.role;
  archive& options.locks& options.locks_ca& options.locks_cert& options.locks_key;
  archive& options.include& options.exclude& options.suffix& options.command;
}

namespace detail {

// What a command line asks for. Rank 0 reads it and tells the others, so that all agree.
struct Invocation {
  std::optional<int> exit_status;  // if there is no job to run
  std::uint32_t job = 0;
  Options options;
  std::vector<Setting> job_options;
  std::string directory;              // to change to, if any
  std::optional<FsCommand> fs;        // in place of a job
  std::optional<TableCommand> table;  // the same
  bool loads_table = false;           // the job is `table load`
  std::uint32_t processes = 0;        // -j
  MR_FIELDS(exit_status, job, options, job_options, directory, fs, table, loads_table, processes)

  const JobSpec& job_among(std::span<const JobSpec> jobs) const {
    return loads_table ? table_load_job() : jobs[job];
  }
};

// If not, MPI is not started, even in a launcher's environment.
bool needs_ranks(const std::vector<std::string>& arguments, std::span<const JobSpec> jobs,
                 bool by_name);

// With `by_name` the first argument chooses the job. Prints any help or error itself.
Invocation read_command_line(std::vector<std::string> arguments, std::span<const JobSpec> jobs,
                             bool by_name);

}  // namespace detail
}  // namespace mr
