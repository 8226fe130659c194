#pragma once

#include "schedule/scheduler.hpp"
#include "status/snapshot.hpp"

namespace mr::detail {

// Turns what the scheduler does in one job or stage into history.
class HistoryRecorder {
 public:
  HistoryRecorder(History& history, const std::string& job, const Workload& workload);

  // The same moment by the scheduler's clock and by the history's.
  void set_time(double schedulers, double historys);
  void attempt_ended(const AttemptRecord& attempt);
  void worker_lost(WorkerId worker);
  void task_failed(std::string task, std::string worker, const std::string& message);
  Traffic& traffic() { return history_.traffic; }

  // Adds the phase, the time left and the running attempts.
  void describe(const Scheduler& scheduler, Snapshot& snapshot) const;

 private:
  void draw(const AttemptRecord& attempt, Timeline& timeline) const;

  History& history_;
  std::uint32_t maps_;
  double now_ = 0;
  double clock_offset_ = 0;
  struct PhasePace {
    std::optional<double> began;
    double last_end = 0;
    std::uint64_t won = 0;
  };
  std::array<PhasePace, 2> paces_;  // of the maps and the reduces
};

}  // namespace mr::detail
