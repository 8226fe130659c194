// The checkpoint's files in OUT/_checkpoint: job.h5, and the last two states. They hold the
// options' values and keys of the input, so only their owner may read them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hdf5_io/checkpoint.hpp"
#include "output/metadata_directory.hpp"

namespace mr::detail {

// Each is empty if there is none that is whole. `notices` gets a line for each that is damaged.
std::optional<JobRecord> load_job(const std::string& checkpoint, std::vector<std::string>& notices);
std::optional<JobState> load_state(const std::string& checkpoint, std::uint64_t job,
                                   std::vector<std::string>& notices);

void store_job(MetadataDirectory& metadata, const JobRecord& job);
void store_state(MetadataDirectory& metadata, const JobState& state);

// Leaves, beside a stage that has finished, the checksums of what it read from outside the
// pipeline.
void record_stage_reads(MetadataDirectory& stage, JobRecord job, InputDigests digests);

}  // namespace mr::detail
