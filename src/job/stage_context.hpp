#pragma once

#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// What one job, or one stage of a pipeline, runs with. It does not change once the job has begun.
struct StageContext {
  JobSpec job;
  Options options;
  std::string problem;  // why the job is refused, if it is

  // The rest is only for a stage.
  std::string pipeline;  // its OUT
  std::string metadata_directory;
  std::size_t number = 0;
  bool is_last = true;
  std::uint32_t first_workers = 0;  // of the pipeline's first launch

  bool in_pipeline() const { return !pipeline.empty(); }
};

}  // namespace mr::detail
