// What makes two launches the same job.
#pragma once

#include "job/job_record.hpp"
#include "mr/detail/job_spec.hpp"
#include "mr/options.hpp"

namespace mr::detail {

// The files of `paths` and of --files-from that --include and --exclude leave.
InputListing list_main_inputs(std::vector<std::string> paths, const Options& options,
                              bool skip_underscores);

// The job as it is asked for now: all but its splits, R and boundaries. Sets `names_skipped` to
// the number of names that the walk of the inputs passed over. Paths under `except_under` are left
// out.
JobRecord describe_job(const JobSpec& job, const Options& options, std::uint64_t& names_skipped,
                       const std::string& except_under = {});

// Adds what the input's reader says that these files depend on: other files to the side data, and
// its ways of reading to the types, a line each.
void add_dependencies(JobRecord& record, const InputSpec& input,
                      const std::vector<InputFile>& files, const std::string& output);

// A pipeline's OUT may have been moved or copied, and its stages' files with it.
void follow_stage_files(JobRecord& stored, const JobRecord& wanted);

// Whether it has the same types and steps.
bool has_form_of(const JobRecord& stored, const JobSpec& job);

// Refuses, naming the first thing that differs.
void require_same_job(const JobRecord& stored, const JobRecord& wanted, const Options& options);

}  // namespace mr::detail
