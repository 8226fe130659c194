#pragma once

#include <optional>

#include "launcher/policy.hpp"
#include "launcher/shell.hpp"

namespace mrapp {

// The Slurm job in which this process runs. In a heterogeneous one, its first component.
class Allocation {
 public:
  static std::optional<Allocation> current();

  const std::string& id() const { return id_; }
  // Fields of squeue --format; empty if Slurm does not answer.
  std::string ask(const std::string& format) const;
  // Its tasks, or else its CPUs.
  static int ranks();
  static Words nodes();
  // Slurm takes minutes to notice a dead node, so each is asked.
  Words answering_nodes(int timeout) const;
  // An administrator may have changed it, and Slurm before 23.02 does not export it. This does.
  std::optional<TimeLimit> export_time_limit() const;
  bool is_cancelled() const;
  bool requeue() const;

 private:
  explicit Allocation(std::string id) : id_(std::move(id)) {}

  std::string id_;
};

}  // namespace mrapp
