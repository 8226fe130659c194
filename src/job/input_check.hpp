// Notices an input that was edited or replaced with its size and modification time kept. A file's
// status-change time says that it may have been; the checksums of what was read say whether it was.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "job/job_record.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// Refuses to resume unless the files, as listed in `now`, hold the bytes that the job has read.
// Returns whether any had been touched; `job` then has their new times.
bool require_same_bytes(JobRecord& job, const InputDigests& digests, const JobRecord& now,
                        const std::string& output);

// Throws Fatal if an input or side data is not as the job read it.
void require_unchanged_inputs(const JobRecord& job, const InputDigests& digests);

// Sums, in the background on rank 0, the files whose reading no map task can see: side data, and
// the inputs of a reader that opens them itself.
class FileDigester {
 public:
  FileDigester(const JobSpec& spec, const JobRecord& job, std::vector<std::uint64_t> known);
  FileDigester(const FileDigester&) = delete;
  FileDigester& operator=(const FileDigester&) = delete;
  ~FileDigester() { stop(); }

  // Waits for the read that is under way, and for the first few small files.
  void stop();
  // As InputDigests::files, so far. Any thread may ask.
  std::vector<std::uint64_t> digests();

 private:
  std::mutex mutex_;
  std::vector<std::uint64_t> digests_;
  std::atomic<bool> cancelled_{false};
  std::thread thread_;
};

}  // namespace mr::detail
