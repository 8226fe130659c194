#include "master/history_recorder.hpp"

#include <algorithm>

namespace mr::detail {
namespace {

// Its start says what failed, and its end is a script's last words.
std::string both_ends(std::string message) {
  constexpr std::size_t half = 2000;
  if (message.size() > 2 * half) message.replace(half, message.size() - 2 * half, "\n...\n");
  return message;
}

}  // namespace

HistoryRecorder::HistoryRecorder(History& history, const std::string& job, const Workload& workload)
    : history_(history), maps_(static_cast<std::uint32_t>(workload.map_bytes.size())) {
  history.timeline.make_room_for(workload.workers);
  if (workload.reduces > 0) history.partitions.expect(job, workload.reduces);
}

void HistoryRecorder::set_time(double schedulers, double historys) {
  now_ = historys;
  clock_offset_ = historys - schedulers;
}

void HistoryRecorder::draw(const AttemptRecord& attempt, Timeline& timeline) const {
  using Kind = Timeline::Kind;
  const bool is_map = attempt.task < maps_;
  const Kind kind = attempt.state == AttemptState::failed      ? Kind::failed
                    : attempt.backup                           ? Kind::backup
                    : attempt.state == AttemptState::cancelled ? Kind::cancelled
                    : is_map                                   ? Kind::map
                                                               : Kind::reduce;
  timeline.add(kind, attempt.worker, attempt.started + clock_offset_, attempt.ended + clock_offset_,
               is_map ? attempt.task : attempt.task - maps_);
}

void HistoryRecorder::attempt_ended(const AttemptRecord& attempt) {
  draw(attempt, history_.timeline);
  if (attempt.state != AttemptState::won) return;
  PhasePace& pace = paces_[attempt.task < maps_ ? 0 : 1];
  pace.began = std::min(pace.began.value_or(now_), attempt.started + clock_offset_);
  pace.last_end = now_;
  ++pace.won;
  if (attempt.task >= maps_) history_.partitions.add(attempt.task - maps_, attempt.bytes);
}

void HistoryRecorder::worker_lost(WorkerId worker) {
  history_.timeline.add(Timeline::Kind::death, worker, now_, now_, 0);
}

void HistoryRecorder::task_failed(std::string task, std::string worker,
                                  const std::string& message) {
  history_.add_failure({now_, std::move(task), std::move(worker), both_ends(message)});
}

void HistoryRecorder::describe(const Scheduler& scheduler, Snapshot& snapshot) const {
  for (const AttemptRecord& attempt : scheduler.running()) {
    draw(attempt, snapshot.history.timeline);
    ++(attempt.task < maps_ ? snapshot.report.maps : snapshot.report.reduces).running;
  }
  const bool mapping = scheduler.maps().done < scheduler.maps().total;
  snapshot.phase = mapping ? "map" : "reduce";
  const PhaseTally& tally = mapping ? scheduler.maps() : scheduler.reduces();
  const PhasePace& pace = paces_[mapping ? 0 : 1];
  if (!pace.began) return;
  const double each = (pace.last_end - *pace.began) / static_cast<double>(pace.won);
  snapshot.seconds_left = each * static_cast<double>(tally.total - tally.done);
}

}  // namespace mr::detail
