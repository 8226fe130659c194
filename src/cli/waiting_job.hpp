#pragma once

#include <optional>
#include <string>

#include "status/snapshot.hpp"

namespace mr::detail {

// A job with no live rank that will go on by itself.
struct WaitingJob {
  std::string state;  // queued, requeued or relaunching
  std::string message;
};

// Asks Slurm, and looks for the job's mrapp-launch on this machine. `last` is empty if the job has
// not begun.
std::optional<WaitingJob> find_waiting_job(const std::string& metadata, const Snapshot& last);

}  // namespace mr::detail
