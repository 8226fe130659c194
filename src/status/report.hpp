// What a launch says of itself when it ends: _report.json, and the summary for people.
#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "job/counters.hpp"
#include "mr/error.hpp"

namespace mr::detail {

struct TaskTally {
  std::uint64_t total = 0;
  std::uint64_t done = 0;
  std::uint64_t run = 0;
  std::uint64_t reused = 0;
  std::uint64_t backups = 0;
  std::uint64_t failed = 0;
  std::uint64_t running = 0;

  TaskTally& operator+=(const TaskTally& other);
};

struct SkippedRecord {
  std::string task;
  std::string file;  // empty for a key
  std::uint64_t offset = 0;
  std::string key;
  std::string cause;
};

struct WorkerTally {
  std::string node;
  std::uint64_t map_tasks = 0;
  std::uint64_t reduce_tasks = 0;
  bool lost = false;
};

// How near its input each map ran.
struct LocalityTally {
  std::uint64_t hinted_tasks = 0;
  std::uint64_t local_tasks = 0;
  std::uint64_t local_bytes = 0;  // of those read from the store
  std::uint64_t remote_bytes = 0;

  // Of the bytes, or with no store of the tasks.
  std::optional<double> share() const;
};

struct StageTally {
  std::string name;
  bool replayed = false;
  double seconds = 0;
  Counters counters;
};

struct JobReport {
  std::string job;
  std::string output;
  Status status = Status::done;
  std::string message;
  Counters counters;
  TaskTally maps;
  TaskTally reduces;
  std::uint64_t shuffle_bytes = 0;
  std::uint64_t memory = 0;
  std::map<std::string, double> seconds;
  std::vector<WorkerTally> workers;
  std::vector<std::string> files;
  std::vector<SkippedRecord> skipped;
  std::vector<StageTally> stages;
  std::uint64_t names_skipped = 0;
  LocalityTally locality;
  double seconds_in_all = 0;  // over all launches
  std::string launch;         // what mrapp-launch called this try
};

std::string locality_text(double share);
const char* name_of(Status status);
// "rank 3 on node17"
std::string worker_name(std::size_t worker, const std::string& node);

std::string to_json(const JobReport& report);
// All but the stages. Empty if the text is not one of our reports.
std::optional<JobReport> report_from_json(const std::string& json);
// What the workers get of a report. Its lists grow with the job, so they are left out unless they
// are `needed` and there are at most 1,000 workers. Any other text is returned as it is.
std::string report_for_workers(const std::string& json, bool needed);
std::string relabelled(const std::string& json, const std::string& launch);
std::string to_summary(const JobReport& report);

// Adds a stage's report to its pipeline's, and returns the stage's own counters.
Counters add_stage(JobReport& pipeline, const std::string& name, const std::string& json,
                   bool replayed);

// For the files that hold a report among other things.
nlohmann::ordered_json json_of(const TaskTally& tally);
nlohmann::ordered_json json_of(const JobReport& report);
std::optional<JobReport> report_of(const nlohmann::ordered_json& stored);
std::string dump(const nlohmann::ordered_json& json);

}  // namespace mr::detail
