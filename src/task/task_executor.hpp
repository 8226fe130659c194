#pragma once

#include <memory>

#include "base/budget.hpp"
#include "format/read/record_reader.hpp"
#include "sort/collect/pair_collector.hpp"
#include "sort/collect/range_partition.hpp"
#include "sort/merge/merger.hpp"
#include "task/task_context.hpp"

namespace mr::detail {

// What the tasks of one worker run in. It does not change, so any thread may read it.
struct TaskEnvironment {
  JobSpec job;
  LaunchPlan plan;
  Budget budget;
  SpillSpace space;
  const MemoryInput* memory_input = nullptr;  // in place of files
  bool skips_bad_records = false;
};

// User code failed. Thrown while the key that it was given still exists.
struct UserFailure {
  Step stage;
  std::string key;
  std::string cause;
};

// Runs maps and reduces on the calling thread, and keeps their memory from one to the next.
class TaskExecutor {
 public:
  explicit TaskExecutor(const TaskEnvironment& environment);

  // All maps write to one file. Call these two around map(), and outside any fork. `output` is
  // empty if the map failed.
  void open_output(const TaskOrder& order);
  void end_output(const Location& output);
  // Frees the memory and closes the file that maps use. A later map takes them again.
  void end_maps();

  // For a task that will run in a child. It does not throw: the task meets the same failure.
  void preload(const TaskOrder& order) const;
  TaskResult map(const TaskOrder& order, Probe& probe);
  TaskResult reduce(const TaskOrder& order, std::vector<Segment> segments, Probe& probe);

 private:
  MapDigest map_pieces(const TaskOrder& order, TaskContext& context, Mapper& mapper);
  void map_items(TaskContext& context, Mapper& mapper) const;
  void map_range(const TaskOrder& order, const MapPiece& piece, std::uint64_t begin,
                 std::uint64_t end, TaskContext& context, Mapper& mapper);

  const TaskEnvironment& environment_;
  const RangePartition ranges_;
  Buffer part_buffer_;
  Readers readers_;
  std::unique_ptr<PairCollector> collector_;
  MergeBuffers merge_buffers_;
  std::unique_ptr<SpillFile> outputs_;
  AttemptId first_output_ = 0;  // names that file
};

// "block" or "batch", if one call of map is given many records; otherwise null.
const char* group_of_records(const TaskEnvironment& environment, const TaskOrder& order);

}  // namespace mr::detail
