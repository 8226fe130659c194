#pragma once

#include "launcher/allocation.hpp"

namespace mrapp {

// What a user must type for a stopped job to go on.
struct CarryOn {
  Words command;           // mrapp-launch, as it was called
  std::string submission;  // lets the next launcher know the job's OUT for its own
  std::string out;         // empty until the job has begun
  int ranks = 0;

  // It may write a script into OUT.
  std::string advice(const std::optional<Allocation>& allocation) const;
};

}  // namespace mrapp
