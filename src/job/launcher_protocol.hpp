// What Slurm and mrapp-launch tell a job through its environment, and what it tells the launcher.
#pragma once

#include <string>

namespace mr::detail {

// Seconds that the job may take of what is left of the allocation; 0 if that is unknown.
double allocated_seconds();

// Whether the launcher wants only to be told OUT, and that the command line is right.
bool only_asked_for_output();

// Adds a line to the file in which mrapp-launch follows the ranks, if that is on this node. OUT
// says nothing of a job that has not begun, and mpirun's status may be 0 whatever has happened.
void tell_launcher(const std::string& event) noexcept;

// What the launcher calls this try; empty without one.
std::string launch_label();

// Whether this metadata directory is of an earlier try of this very command, which --overwrite must
// not undo.
bool is_carried_on(const std::string& metadata);

}  // namespace mr::detail
