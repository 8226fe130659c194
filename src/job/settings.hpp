// Options as text, to be stored, compared and sent to other ranks.
#pragma once

#include <vector>

#include "job/job_record.hpp"
#include "mr/detail/job_spec.hpp"
#include "mr/options.hpp"

namespace mr::detail {

std::vector<Setting> read_settings(const std::vector<JobOption>& options);
// An option that `settings` does not name keeps its value, unless it is a list.
void apply_settings(const std::vector<Setting>& settings, const std::vector<JobOption>& options);

// Those that `resume` carries over: they describe the job, not the machine it ran on.
std::vector<JobOption> carried_options(Options& options);
// What follows the number in a part's name.
std::string part_suffix(const JobSpec& job, const Options& options);
// Refuses a --suffix that cannot be.
void take_compression_from_suffix(const JobSpec& job, Options& options);

// Those of every job that a checkpoint keeps among the job's own.
std::vector<JobOption> identifying_options(Options& options);
std::vector<Setting> carried_settings(Options options);

// Refuses what cannot work.
void check_options(const JobSpec& job, const Options& options, bool is_stage);

}  // namespace mr::detail
