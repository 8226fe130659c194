#pragma once

#include "base/fs/volume.hpp"
#include "job/job_record.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// The nodes that hold the most of each map's input, by the store or by the job's own readers.
struct InputLocations {
  std::vector<std::string> nodes;
  std::vector<std::vector<std::uint32_t>> of_task;  // indexes into `nodes`; empty if no map has any
};

InputLocations locate_inputs(const JobSpec& job, const JobRecord& record);

// Asks the store about one file after another.
class StoredNodes {
 public:
  // Sorted. Empty for a file outside the store.
  std::vector<std::string> at(const InputFile& file, std::uint64_t offset);

 private:
  const InputFile* opened_ = nullptr;
  std::unique_ptr<StoredFile> stored_;
};

}  // namespace mr::detail
