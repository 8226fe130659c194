#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace mr::detail {

// When to copy map output to the checkpoint, and when to stop for the time limit. Times are
// seconds since the launch; an interval or limit of 0 means none.
class SavePolicy {
 public:
  SavePolicy(double flush_interval, double time_limit)
      : flush_interval_(flush_interval), time_limit_(time_limit) {}

  void map_finished(double now, std::uint64_t input_bytes) {
    last_map_ = now;
    input_ += static_cast<double>(input_bytes);
  }

  void save_started(double now) {
    work_saved_to_ = now;
    started_ = now;
    bytes_ = 0;
  }
  // Other workers have copied bytes that they have yet to report, so this is only a lower bound.
  void saved(double now, std::uint64_t bytes) {
    if (!started_) return;
    bytes_ += static_cast<double>(bytes);
    rate_ = std::max(rate_, bytes_ / std::max(now - *started_, 1e-3));
  }
  // A short copy is mostly the latency of its syncs, and tells nothing more.
  void save_ended(double now) {
    if (started_ && bytes_ > 0 && now - *started_ >= shortest_measure) {
      rate_ = bytes_ / (now - *started_);
      measured_ = true;
    }
    started_.reset();
    last_save_ = now;
  }
  bool saving() const { return started_.has_value(); }

  bool wants_save(double now, std::uint64_t unsaved_bytes) const {
    if (saving() || unsaved_bytes == 0) return false;
    if (flush_interval_ > 0 && now - last_save_ >= flush_interval_ &&
        is_worth_saving(unsaved_bytes))
      return true;
    // Near the limit, copying in the background measures the rate and leaves less for the end.
    return time_limit_ > 0 && now - last_save_ >= margin() &&
           now + 3 * seconds_to_save(unsaved_bytes) + 3 * margin() >= time_limit_;
  }

  // The background copy goes on while tasks run, so a stop need never come very early, however
  // low the rate seems.
  bool wants_stop(double now, std::uint64_t unsaved_bytes) const {
    const double needed =
        measured_ ? std::min(1.5 * seconds_to_save(unsaved_bytes), time_limit_ / 10) : 0;
    return time_limit_ > 0 && now + needed + margin() >= time_limit_;
  }

  // Copying must end now, to leave time for the checkpoint.
  bool out_of_time(double now) const {
    return time_limit_ > 0 && now + margin() / 2 >= time_limit_;
  }

 private:
  static constexpr double assumed_rate = 20e6;   // bytes a second, until one is measured
  static constexpr double shortest_measure = 1;  // seconds

  // A copy is an insurance, and may cost half of the time that it would save. The file system is
  // taken to write at least as fast as the maps have read it. So a sort is not copied.
  bool is_worth_saving(std::uint64_t bytes) const {
    const double rate = std::max({rate_, assumed_rate, input_ / std::max(last_map_, 1e-3)});
    return static_cast<double>(bytes) / rate <= (last_map_ - work_saved_to_) / 2;
  }
  double margin() const { return std::clamp(time_limit_ / 20, 0.3, 20.0); }
  double seconds_to_save(std::uint64_t bytes) const { return static_cast<double>(bytes) / rate_; }

  double flush_interval_;
  double time_limit_;
  std::optional<double> started_;
  double rate_ = assumed_rate;  // of all workers together, since they share the file system
  bool measured_ = false;
  double bytes_ = 0;
  double last_save_ = 0;
  double last_map_ = 0;
  double input_ = 0;
  double work_saved_to_ = 0;
};

}  // namespace mr::detail
