#pragma once

#include <string>
#include <vector>

#include "job/input_locations.hpp"
#include "master/helpers.hpp"
#include "mr/detail/job_spec.hpp"
#include "output/output_committer.hpp"

namespace mr::detail {

struct PreparedJob {
  JobRecord job;
  JobState state;
  InputLocations locations;
  bool resumed = false;
  std::set<std::uint32_t> lacking_files;     // finished tasks whose part has gone
  std::vector<std::string> earlier_scratch;  // the roots that earlier launches used
  std::vector<std::string> notices;
  std::uint64_t names_skipped = 0;
  double checkpoint_seconds = 0;  // spent in writing them
};

struct LaunchResources {
  std::string token;
  std::size_t workers = 1;
  std::uint64_t memory = 0;
  // Those launched, or in a pipeline's first launch: no fault may change the parts of a map-only
  // job.
  std::size_t first_workers = 1;
  Helpers helpers;
};

// Refuses inputs that the job could not read, and changes nothing.
void try_inputs(const JobSpec& job, const Options& options);

double quiet_lease_seconds(const Options& options);

// The unfinished job in OUT, if this launch is to take it up. Refuses if it is another, or
// finished.
std::optional<JobRecord> find_resumable(const OutputCommitter& output, const JobRecord& wanted,
                                        const Options& options, std::vector<std::string>& notices);

// Checks the inputs, claims OUT, and either takes up the job that is there or records a new one.
// A refusal leaves OUT as it was.
PreparedJob prepare_job(const JobSpec& job, const Options& options,
                        const LaunchResources& resources, OutputCommitter& output);

}  // namespace mr::detail
