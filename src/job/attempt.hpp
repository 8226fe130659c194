// One attempt at a task: what a worker is asked, and what it answers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/fs/file_system.hpp"
#include "base/location.hpp"
#include "base/wire.hpp"
#include "job/counters.hpp"
#include "job/job_record.hpp"
#include "schedule/scheduler.hpp"
#include "sort/segment.hpp"

namespace mr::detail {

struct MapPiece {
  InputFile input;
  Piece piece;
  std::uint64_t file_start = 0;  // in the joined input
  MR_FIELDS(input, piece, file_start)
};

struct TaskOrder {
  AttemptId attempt = 0;
  TaskId task = 0;
  std::vector<MapPiece> pieces;
  std::vector<Location> adopt;  // if any, the first that is whole stands for the map's output
  std::vector<BadRecord> skip;  // in input order
  bool failed_before = false;
  bool is_rerun = false;  // of a map whose output was lost
  MR_FIELDS(attempt, task, pieces, adopt, skip, failed_before, is_rerun)
};

struct TaskResult {
  AttemptId attempt = 0;
  Counters counters;
  std::vector<OutputFile> files;
  Location output;                       // of a map that has a reduce after it
  std::optional<std::uint32_t> adopted;  // an index into TaskOrder::adopt
  std::string part;                      // in a job with no OUT
  ReadTally read;
  MapDigest digest{MapDigest::unknown};
  MR_FIELDS(attempt, counters, files, output, adopted, part, read, digest)
};

struct TaskFailure {
  AttemptId attempt = 0;
  Cause cause = Cause::task;
  std::string message;
  bool fatal = false;                // to the job: no retry would mend it
  std::optional<BadRecord> culprit;  // if skipping one record might
  std::optional<Origin> lost;
  std::uint64_t skips_given = 0;  // how many of the task's bad records this attempt knew of
  MR_FIELDS(attempt, cause, message, fatal, culprit, lost, skips_given)
};

using AttemptOutcome = std::variant<TaskResult, TaskFailure>;

// What every worker needs to know of a launch.
struct LaunchPlan {
  std::string token;           // random: it is in the name of all that this launch writes
  std::string metadata;        // the job's metadata directory; absolute
  std::string work_directory;  // where tasks write their files
  std::uint64_t memory = 0;
  std::uint32_t maps = 0;
  std::uint32_t reduces = 0;
  std::string delimiter;
  std::uint64_t record_size = 0;
  std::vector<Boundary> boundaries;
  std::string part_suffix;
  std::string family;  // the OUT that names its scratch: a pipeline's, or else its own
  bool parts_are_read_soon = false;  // by the next stage, or to put them in the store

  bool is_map(TaskId task) const { return task < maps; }
  MR_FIELDS(token, metadata, work_directory, memory, maps, reduces, delimiter, record_size,
            boundaries, part_suffix, family, parts_are_read_soon)
};

inline std::string map_output_name(AttemptId attempt) { return "map-" + std::to_string(attempt); }

}  // namespace mr::detail
