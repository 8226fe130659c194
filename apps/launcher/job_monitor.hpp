#pragma once

#include "launcher/policy.hpp"
#include "launcher/shell.hpp"

namespace mrapp {

// A program on mr::main prints these between NULs, among whatever else it prints.
struct NamedOutput {
  std::string path;
  bool can_be_lost = false;  // it is in a store, so only the ranks can tell whether it is whole
};

// Empty if the program refuses the command.
std::optional<NamedOutput> ask_for_output(const Words& job, Words variables = {});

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
