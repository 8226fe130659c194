// The real scheduler, shuffle plan and save policy, on a made-up machine.
#pragma once

#include "schedule/scheduler.hpp"
#include "simulation/hardware.hpp"
#include "simulation/keys.hpp"
#include "status/history.hpp"

namespace mr::test {

// A sort, unless `output_share` is lower.
struct ClusterModel {
  Hardware hardware;
  double input = 100e12;
  Keys keys = Keys::random;
  double output_share = 1;  // what the maps emit, for a byte of input
  std::uint32_t maps = 0;   // 0 for mrapp's default
  std::optional<std::uint32_t> reduces;
  bool backups = true;
  std::uint64_t seed = 1;

  std::uint32_t slow_workers = 0;  // their cores are ten times slower
  std::uint32_t slow_disks = 0;    // nodes

  // These nodes die together once this share of all tasks is done. Their disks are lost.
  std::uint32_t killed = 0;
  double kill_at = 0;
  double worker_timeout = 30;
  double back_after = 40;  // or never, if negative

  double failure_chance = 0;  // of each attempt; a fetch meets a damaged output a tenth as often

  // What the disks and the network need for the bytes that any two-phase sort must move.
  double least_seconds() const;
};

struct ClusterResult {
  double seconds = 0;
  double map_seconds = 0;
  detail::PhaseTally maps;
  detail::PhaseTally reduces;
  std::uint64_t messages = 0;  // of the shuffle's data, between workers
  double message_bytes = 0;
  double spilled = 0;  // by reducers
  double copied = 0;   // into the checkpoint
  double disk_operations = 0;
  double master_seconds = 0;
  detail::History history;
};

// Throws std::logic_error if the job breaks a rule, gives up or stands still.
ClusterResult simulate(const ClusterModel& model);

}  // namespace mr::test
