#pragma once

#include "format/read/record_reader.hpp"
#include "job/job_record.hpp"
#include "master/helpers.hpp"

namespace mr::detail {

struct IndexingPlan {
  std::uint64_t split_size = 0;
  bool split_size_is_given = false;
  std::size_t workers = 1;
  std::uint64_t memory = 0;
};

// Gives the compressed inputs that are worth splitting their lengths and their splits.
void index_compressed_inputs(const JobSpec& job, std::vector<InputFile>& files, Readers& readers,
                             const IndexingPlan& plan, const Helpers& helpers);

// Joins the neighbouring pieces of such a file that one task has.
void join_indexed_pieces(const JobSpec& job, JobRecord& record);

}  // namespace mr::detail
