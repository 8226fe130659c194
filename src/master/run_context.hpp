#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/host/machine.hpp"
#include "output/status_writer.hpp"
#include "rpc/world.hpp"
#include "schedule/commands.hpp"

namespace mr::detail {

namespace chunks {
class RpcEndpoint;
}

// One call of mr::main or mr::run on one rank: what outlasts a stage of a pipeline.
struct RunContext {
  World& world;
  double started = 0;         // by steady_seconds()
  bool owns_process = false;  // it may leave stuck threads behind, and end a frozen rank
  std::string name;           // for messages
  std::string pipeline;       // its OUT, if there is one

  std::string
      stage_directory;  // the running stage's own, which is its OUT unless that is in the store
  chunks::RpcEndpoint* store = nullptr;  // the main thread must keep polling it
  bool more_stages = false;
  std::uint32_t first_workers = 0;  // of the pipeline's first launch

  bool intact = true;         // collective calls are still safe
  bool threads_left = false;  // user code is stuck or has crashed in this process
  bool lost_master = false;

  // On rank 0.
  std::set<WorkerId> lost;
  std::map<WorkerId, ProcessId> processes;
  std::uint32_t waves = 0;
  StatusWriter status_writer{started};

  // Whether this rank is the one to print the job's message.
  bool speaks() const { return world.rank() == (lost_master ? 1 : 0); }
};

}  // namespace mr::detail
