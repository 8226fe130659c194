// A job at one moment: what `mrapp status` prints, and the dashboard draws.
#pragma once

#include <optional>
#include <string>

#include "status/history.hpp"
#include "status/report.hpp"

namespace mr::detail {

struct Snapshot {
  JobReport report;
  std::string state = "running";       // or done, stopped, failed, killed, or one that goes_on()
  std::string phase = "start";         // or map, reduce, save, end
  std::string stage;                   // of a pipeline
  std::int64_t updated = 0;            // Unix time
  double seconds = 0;                  // over all launches
  std::optional<double> seconds_left;  // in this phase
  History history;
  std::string command;
  std::string slurm_job;
  std::vector<std::pair<std::string, double>> stages;  // the last that are done, and their seconds
  std::size_t stages_done = 0;

  bool alive() const { return state == "running"; }
  bool goes_on() const { return alive() || state.ends_with("queued") || state == "relaunching"; }
  // Bytes a second: lately, or once the job has ended over all of it.
  Traffic rates() const;
  // "rank 3 on node17"
  std::vector<std::string> dead_workers() const;
};

// Keeps the names of a pipeline's last stages.
void note_stages(Snapshot& snapshot, const JobReport& pipeline);

// Cuts the report's lists to what a person would read.
void abridge(JobReport& report);

std::string to_stored_json(const Snapshot& snapshot);
// Empty if the text is damaged, or of another version.
std::optional<Snapshot> from_stored_json(const std::string& json);
Snapshot snapshot_of_finished(const JobReport& report);

std::string to_status_json(const Snapshot& snapshot);
std::string to_status_text(const Snapshot& snapshot);

}  // namespace mr::detail
