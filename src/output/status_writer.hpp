#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "base/executor.hpp"
#include "output/output_committer.hpp"
#include "status/snapshot.hpp"

namespace mr::detail {

// What the last launch on an unfinished OUT wrote of itself.
std::optional<Snapshot> load_snapshot(const std::string& output);

// Keeps OUT/_report.html and OUT/_checkpoint/status.json up to date, over all stages of a pipeline.
// A failure to write one never fails the job. It belongs to rank 0's main
// thread, but for open(), which comes before any other call, and close().
class StatusWriter {
 public:
  explicit StatusWriter(double started) : origin_(started) {}

  void open(const OutputCommitter& output, const std::string& job, const std::string& command,
            bool resumed);
  // Ends the history for close(), which another thread may then call.
  void freeze();
  // Writes the last state, before the report is.
  void close(JobReport& report);

  // Seconds of running, over all launches.
  double now() const;
  History& history() { return snapshot_.history; }
  // In a pipeline: the stage that starts, and the report of those before it.
  void begin_stage(std::string stage, const JobReport& before);
  // Calls `describe` when it is time to write again.
  void refresh(const std::function<void(Snapshot&)>& describe);

 private:
  void write(const Snapshot& snapshot, std::uint64_t number);
  void stamp();

  static constexpr double shortest_interval = 0.5;

  double origin_;  // by steady_seconds()
  std::string output_;
  std::string staging_;
  Snapshot snapshot_;
  Snapshot frozen_;
  JobReport earlier_stages_;
  double next_write_ = 0;
  std::atomic<std::uint64_t> writes_{0};

  std::mutex writing_;
  std::uint64_t written_ = 0;
  Executor writer_{false};
};

}  // namespace mr::detail
