// The checkpoint's files in OUT/_checkpoint: job.h5, and the latest states. They hold the
// options' values and keys of the input, so only their owner may read them.
#pragma once

#include <deque>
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

// Writes one launch's states. The first must be whole; any other may hold only changes. Each whole
// one replaces all before the last whole one.
class StateFiles {
 public:
  explicit StateFiles(MetadataDirectory& metadata);
  void store(const JobState& state);

 private:
  MetadataDirectory& metadata_;
  std::deque<std::string> names_;  // the oldest first
};

// Leaves, beside a stage that has finished, the checksums of what it read from outside the
// pipeline.
void record_stage_reads(MetadataDirectory& stage, JobRecord job, InputDigests digests);

}  // namespace mr::detail
