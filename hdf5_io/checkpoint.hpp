// A checkpoint's two kinds of file, as bytes. See docs/formats.md.
#pragma once

#include "hdf5_io/seal.hpp"
#include "job/job_record.hpp"

namespace mr::detail {

std::string encode_checkpoint(const JobRecord& job);
std::string encode_checkpoint(const JobState& state);

// These throw DamagedCheckpoint, and refuse a version that is later than this one.
void decode_checkpoint(std::string_view bytes, JobRecord& job);
void decode_checkpoint(std::string_view bytes, JobState& state);

}  // namespace mr::detail
