#pragma once

#include <vector>

#include "job/job_record.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// A share of the sample: one window in each stretch of the joined input, from `begin` up to `end`.
// It holds all that a worker needs to know before the job is planned.
struct SampleRequest {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t stretch = 0;
  std::uint64_t window = 0;     // its size, unless no record starts in it
  std::uint64_t allowance = 0;  // the bytes of keys to keep from each

  std::vector<InputFile> files;  // that the range touches
  std::vector<Piece> pieces;     // the same; they count files from the first of these
  std::uint32_t first_file = 0;  // among the job's
  std::uint64_t first_file_start = 0;

  std::uint32_t reduces = 0;
  std::string delimiter;
  std::uint64_t record_size = 0;
  std::uint64_t memory = 0;
  MR_FIELDS(begin, end, stretch, window, allowance, files, pieces, first_file, first_file_start,
            reduces, delimiter, record_size, memory)
};

// Runs the job's map on the records in the windows, and returns keys that it emits. They do not
// depend on the rank. Throws if the map fails.
std::vector<Boundary> sample_keys(const JobSpec& job, const Options& options,
                                  const SampleRequest& request);

}  // namespace mr::detail
