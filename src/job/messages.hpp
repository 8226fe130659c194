// All that the master and a worker say to each other.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/stop.hpp"
#include "base/wire.hpp"
#include "job/attempt.hpp"
#include "mr/error.hpp"

namespace mr::detail {

// How a launch ended: the same on every rank.
struct JobOutcome {
  Status status = Status::done;
  std::string message;
  Counters counters;
  std::string report;
  MR_FIELDS(status, message, counters, report)
};

using LocatedOutputs = std::vector<std::pair<TaskId, Location>>;

namespace message {

struct Empty {
  MR_FIELDS()
};

struct Hello {
  std::string node;
  std::int64_t pid = 0;
  std::uint64_t node_memory = 0;
  std::uint64_t process_memory = 0;  // the most that its limits allow
  std::string scratch;
  std::string scratch_notice;
  std::string scratch_problem;  // empty if it has a scratch that works
  std::string job_problem;      // why it refuses the job, if it does
  std::vector<std::string> switches;
  MR_FIELDS(node, pid, node_memory, process_memory, scratch, scratch_notice, scratch_problem,
            job_problem, switches)
};

// Sent only when there is news.
struct Progress {
  bool task_moved = false;
  bool wave_moved = false;
  StopRequest stop = StopRequest::no;
  MR_FIELDS(task_moved, wave_moved, stop)
};

struct Computed {
  AttemptId attempt = 0;
  MR_FIELDS(attempt)
};

struct WaveDone {
  std::uint32_t wave = 0;
  bool broken = false;               // MPI reported an error
  std::vector<std::uint64_t> bytes;  // for each of this worker's reduces
  std::vector<Origin> lost;          // outputs that it could not send
  std::string cause;                 // of the last such loss
  MR_FIELDS(wave, broken, bytes, lost, cause)
};

// Map outputs that are now synced inside the checkpoint.
struct Saved {
  LocatedOutputs copies;
  bool last = false;
  std::string problem;
  MR_FIELDS(copies, last, problem)
};

struct ScratchHung {
  std::string problem;
  bool of_store = false;  // it is the store's disk, to which output goes first
  MR_FIELDS(problem, of_store)
};

// After DropAllWork: it holds nothing and runs nothing.
struct Rejoin : Empty {};

struct Bye {
  bool in_flight = false;  // it leaves an exchange unfinished
  MR_FIELDS(in_flight)
};

// Remove what earlier launches left in the worker's scratch, and in these.
struct CleanScratch {
  std::vector<std::string> roots;
  bool this_launch_too = false;
  MR_FIELDS(roots, this_launch_too)
};

struct Wave {
  command::StartWave plan;
  std::vector<TaskOrder> orders;  // for the reduces that skip keys
  MR_FIELDS(plan, orders)
};

struct AbandonWave : Empty {};

struct Save {
  LocatedOutputs outputs;
  MR_FIELDS(outputs)
};

// The launch is ending: cut the wave short.
struct Halt : Empty {};

// The master took this worker for dead, and gave its work to others.
struct DropAllWork : Empty {};

struct Finish {
  JobOutcome outcome;
  bool keep_scratch = false;
  MR_FIELDS(outcome, keep_scratch)
};

}  // namespace message

using ToMaster = std::variant<message::Hello, message::Progress, message::Computed, TaskResult,
                              TaskFailure, message::WaveDone, message::Saved, message::ScratchHung,
                              message::Rejoin, message::Bye>;

using ToWorker =
    std::variant<LaunchPlan, message::CleanScratch, TaskOrder, command::HoldOutput,
                 command::DropOutput, command::Cancel, message::Wave, message::AbandonWave,
                 message::Save, message::Halt, message::DropAllWork, message::Finish>;

inline constexpr const char* lost_workers_message =
    "every worker was lost; run the same command again to carry on";

}  // namespace mr::detail
