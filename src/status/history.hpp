// What the dashboard draws. Each part coarsens as it grows, so its size is bounded whatever the
// job. Times are seconds of running, over all launches.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mr::detail {

// Attempts by lane. A lane is one worker, or several neighbours in a large job.
struct Timeline {
  static constexpr std::uint32_t most_lanes = 64;
  static constexpr std::size_t most_spans = 3000;

  // In the order of drawing.
  enum class Kind : std::uint8_t { map, reduce, cancelled, backup, failed, death };
  struct Span {
    Kind kind = Kind::map;
    std::uint32_t lane = 0;
    double start = 0;
    double end = 0;
    std::uint32_t task = 0;  // of the first
    std::uint32_t attempts = 1;
  };

  std::vector<Span> spans;
  std::uint32_t workers = 0;
  std::uint32_t workers_per_lane = 1;
  double gap = 0;  // spans of one kind that are this close have been joined

  void make_room_for(std::uint32_t worker_count);
  void add(Kind kind, std::uint32_t worker, double start, double end, std::uint32_t task);
  std::uint32_t lanes() const { return (workers + workers_per_lane - 1) / workers_per_lane; }

 private:
  void coarsen();
};

// Bytes so far.
struct Traffic {
  double time = 0;
  std::uint64_t input = 0;
  std::uint64_t shuffle = 0;
  std::uint64_t output = 0;
};

// The sizes of the partitions that have been reduced; of neighbours, only the largest is kept.
struct Partitions {
  static constexpr std::uint32_t most_bars = 200;
  struct Bar {
    std::uint32_t partition = 0;
    std::uint64_t bytes = 0;
  };

  std::string job;
  std::uint32_t total = 0;
  std::uint32_t known = 0;
  std::uint64_t bytes = 0;
  std::vector<Bar> bars;

  // Keeps what it has if that is of the same job.
  void expect(const std::string& of_job, std::uint32_t count);
  void add(std::uint32_t partition, std::uint64_t size);
  Bar largest() const;
  // The largest against the mean; 0 while there is nothing to compare.
  double skew() const;
};

struct FailedAttempt {
  double time = 0;
  std::string task;
  std::string worker;
  std::string message;
};

struct History {
  static constexpr std::size_t most_samples = 256;
  static constexpr std::size_t most_failures = 20;
  static constexpr std::size_t most_restarts = 200;

  Timeline timeline;
  Partitions partitions;
  Traffic traffic;
  std::vector<Traffic> samples;
  std::vector<double> restarts;
  std::vector<std::string> restart_causes;  // one for each
  std::uint64_t failure_count = 0;
  std::vector<FailedAttempt> failures;  // the latest

  void sample(double time);
  void add_restart(double time, std::string cause = {});
  void add_failure(FailedAttempt failure);
  // Between samples, on a straight line.
  Traffic traffic_at(double time) const;
};

}  // namespace mr::detail
