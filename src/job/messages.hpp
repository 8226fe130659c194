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

// The map outputs that the workers of one site serve.
struct SiteOutputs {
  struct Output {
    TaskId task = 0;
    std::uint32_t file = 0;
    AttemptId attempt = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::uint64_t checksum = 0;
    MR_FIELDS(task, file, attempt, offset, size, checksum)
  };

  std::uint32_t site = 0;
  std::vector<std::string> files;
  std::vector<Output> outputs;  // in the order in which they lie in those
  MR_FIELDS(site, files, outputs)
};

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
  bool task_moving = false;
  bool shuffle_moved = false;
  StopRequest stop = StopRequest::no;
  MR_FIELDS(task_moving, shuffle_moved, stop)
};

struct Computed {
  AttemptId attempt = 0;
  MR_FIELDS(attempt)
};

struct Fetched {
  AttemptId attempt = 0;             // the first
  std::vector<std::uint64_t> bytes;  // for each partition
  MR_FIELDS(attempt, bytes)
};

// Map outputs that could not be served.
struct OutputsLost {
  std::vector<Origin> lost;
  std::string cause;
  MR_FIELDS(lost, cause)
};

// What a source has read of map outputs since it last said so, and how long that took.
struct Served {
  std::uint64_t bytes = 0;
  std::uint64_t microseconds = 0;
  MR_FIELDS(bytes, microseconds)
};

// MPI reported an error in a collective call.
struct ColumnBroken : Empty {};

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

struct Reduces {
  command::RunReduces reduces;
  std::vector<TaskOrder> orders;  // for those that skip keys
  MR_FIELDS(reduces, orders)
};

struct Save {
  LocatedOutputs outputs;
  MR_FIELDS(outputs)
};

// The master took this worker for dead, and gave its work to others.
struct DropAllWork : Empty {};

struct Finish {
  JobOutcome outcome;
  bool keep_scratch = false;
  MR_FIELDS(outcome, keep_scratch)
};

}  // namespace message

using ToMaster =
    std::variant<message::Hello, message::Progress, message::Computed, TaskResult, TaskFailure,
                 message::Fetched, message::Served, message::OutputsLost, message::ColumnBroken,
                 message::Saved, message::ScratchHung, message::Rejoin, message::Bye>;

// A ColumnPlan follows the SiteOutputs of its epoch.
using ToWorker = std::variant<LaunchPlan, message::CleanScratch, TaskOrder, command::Cancel,
                              SiteOutputs, ColumnPlan, message::Reduces, message::Save,
                              message::DropAllWork, message::Finish>;

inline constexpr const char* lost_workers_message =
    "every worker was lost; run the same command again to carry on";

}  // namespace mr::detail
