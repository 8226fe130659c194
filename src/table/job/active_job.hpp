#pragma once

#include "mr/detail/job_spec.hpp"
#include "table/protocol.hpp"

namespace mr::detail::tables {

inline constexpr std::string_view table_scheme = "table:";
inline bool is_table(std::string_view path) { return path.starts_with(table_scheme); }
inline std::string table_name(const std::string& path) { return path.substr(table_scheme.size()); }

// The job that this launch runs with a database. Every rank has it, as ProcessWide.
struct ActiveJob {
  Directory directory;
  std::string key;  // its metadata directory
  TableJob record;
  std::optional<Schema> output;
  MR_FIELDS(directory, key, record, output)

  // Refuses if there is none.
  static std::shared_ptr<ActiveJob> get();
  // The rest is for rank 0, away from its main thread.
  TableJob administer(of_master::Operation operation, const std::string& table = {}) const;
  // For table:NAME, the path of the job's snapshot of it, which is taken at the first call with
  // this `stage`. Any other path is returned as it is.
  std::string snapshot_of(const std::string& path, std::size_t stage) const;
  // Adds the parts in this directory to the output table, all at once, unless it has them already.
  void load(const std::string& parts) const;
  // Puts back the parts that a killed load() had taken.
  void return_parts(const std::string& parts) const;
};

// Whether the job names a table, as an input or as its output.
bool names_tables(const JobSpec& job, const Options& options);

// Makes the job read the tables among its inputs, and with `writes_table` write one. Refuses what
// cannot work. `stage` is 0 outside a pipeline.
void adapt_to_tables(JobSpec& job, const Options& options, bool writes_table, std::size_t stage);

}  // namespace mr::detail::tables
