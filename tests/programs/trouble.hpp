// The trouble program is steered by TROUBLE_* variables, since they are no part of a job's
// identity.
#pragma once

#include <string>

namespace trouble {

// The value of TROUBLE_<name>; empty on ranks other than TROUBLE_<name>_RANK, if that is set.
std::string setting(const std::string& name);
double number(const std::string& name);

// Appends "<what> <rank> <pid>" to the file TROUBLE_EVENTS. Then it raises TROUBLE_<WHAT>_SIGNAL,
// waits at TROUBLE_<WHAT>_GATE, which counts this rank's events, or at TROUBLE_<WHAT>_HOLD, which
// counts those of all, and sleeps TROUBLE_<WHAT>_SLEEP seconds.
void event(const std::string& what);

// Routes the engine's file calls through TROUBLE_FAULT and TROUBLE_SCRATCH_BYTES.
void install_file_faults();

}  // namespace trouble
