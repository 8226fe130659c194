#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mr/detail/job_spec.hpp"
#include "output/status_writer.hpp"
#include "status/report.hpp"

namespace mr::detail {

// The directories below which each stage has its own. They are all one, unless a store is used.
struct StagePlaces {
  std::string metadata;
  std::string earlier;  // for the files of all stages but the last
  std::string last;
  MR_FIELDS(metadata, earlier, last)

  std::string metadata_of(std::size_t stage) const { return join(metadata, std::to_string(stage)); }
  std::string files_of(std::size_t stage, bool is_last) const {
    return join(is_last ? last : earlier, std::to_string(stage));
  }
};

// Rank 0's files of a pipeline. Each stage is a job with its own output directory, inside OUT's
// checkpoint; beside it are its identity, and once it is done its report.
class PipelineCheckpoint {
 public:
  // Claims OUT, and takes up the pipeline that is there or records a new one.
  PipelineCheckpoint(const JobSpec& job, const Options& options, std::uint32_t workers,
                     StatusWriter& status_writer);

  const std::string& output() const { return metadata_.path(); }
  const StagePlaces& places() const { return places_; }
  std::uint32_t reducers() const { return record_.reduces; }
  // These two are the first launch's.
  std::uint64_t split_size() const { return record_.split_size; }
  std::uint32_t workers() const { return record_.workers; }
  std::vector<std::string> input_paths() const;

  // The stage's report, if it has finished. Refuses if it is not the stage that it was.
  std::optional<std::string> begin(std::size_t stage, const JobSpec& job, Options options);
  // Empty unless the stage has begun.
  std::optional<JobRecord> record_of(std::size_t stage) const;
  void end(std::size_t stage, const std::string& report);
  void remove(std::size_t stage);
  std::vector<std::string> parts(std::size_t stage);

  // Moves the stage's files into OUT, and marks the whole as finished.
  void commit(std::size_t stage, JobReport& report);
  void abandon(JobReport& report) noexcept;

 private:
  void choose_places(const Options& options);
  bool has_its_files(std::size_t stage) const;
  // Makes those run again whose files have gone from the store. Returns the first, or 0.
  std::size_t forget_lost_stages(bool all);

  void require_same_reads(std::size_t stage);
  std::string path_of(std::size_t stage, const char* suffix = "") const;

  const std::unique_ptr<OutputCommitter> output_;
  MetadataDirectory& metadata_ = output_->metadata();
  StatusWriter& status_;
  JobRecord record_;
  std::uint64_t names_skipped_ = 0;
  StagePlaces places_;
  std::string intermediate_;  // the pipeline's own directory in the store, if it has one
};

}  // namespace mr::detail
