#pragma once

#include "launcher/policy.hpp"
#include "launcher/shell.hpp"

namespace mrapp {

// Finds out how a job is doing: from its OUT, through mrapp status, and from a file to which the
// ranks on this node add lines.
class JobMonitor {
 public:
  JobMonitor(std::string mrapp, const Words& job, std::string out);
  JobMonitor(const JobMonitor&) = delete;
  JobMonitor& operator=(const JobMonitor&) = delete;
  ~JobMonitor();

  JobStatus status() const;
  bool store_in_use() const;
  // Starts a new file of events, and exports its name for the ranks.
  void follow_new_ranks();
  RankEvents events() const;

 private:
  std::string mrapp_;
  std::string out_;
  std::string store_;
  std::string events_path_;
};

}  // namespace mrapp
