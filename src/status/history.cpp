#include "status/history.hpp"

#include <algorithm>
#include <tuple>

namespace mr::detail {

void Timeline::make_room_for(std::uint32_t worker_count) {
  workers = std::max(workers, worker_count);
  while (lanes() > most_lanes) {
    workers_per_lane *= 2;
    for (Span& span : spans) span.lane /= 2;
  }
}

void Timeline::add(Kind kind, std::uint32_t worker, double start, double end, std::uint32_t task) {
  spans.push_back({kind, worker / workers_per_lane, start, end, task});
  if (spans.size() > most_spans) coarsen();
}

void Timeline::coarsen() {
  std::sort(spans.begin(), spans.end(), [](const Span& left, const Span& right) {
    return std::tie(left.kind, left.lane, left.start) <
           std::tie(right.kind, right.lane, right.start);
  });
  for (;; gap = std::max(2 * gap, 1e-3)) {
    std::size_t last = 0;
    for (std::size_t next = 1; next < spans.size(); ++next) {
      Span& kept = spans[last];
      const Span& span = spans[next];
      if (span.kind == kept.kind && span.lane == kept.lane && span.start - kept.end <= gap) {
        kept.end = std::max(kept.end, span.end);
        kept.attempts += span.attempts;
      } else {
        spans[++last] = span;
      }
    }
    spans.resize(last + 1);
    if (spans.size() <= most_spans / 2) return;
  }
}

void Partitions::expect(const std::string& of_job, std::uint32_t count) {
  if (job == of_job && total == count) return;
  *this = {of_job, count};
  bars.resize(std::min(count, most_bars));
}

void Partitions::add(std::uint32_t partition, std::uint64_t size) {
  Bar& bar = bars.at(std::uint64_t{partition} * bars.size() / total);
  if (size >= bar.bytes) bar = {partition, size};
  ++known;
  bytes += size;
}

Partitions::Bar Partitions::largest() const {
  return bars.empty() ? Bar{} : *std::ranges::max_element(bars, {}, &Bar::bytes);
}

double Partitions::skew() const {
  if (known < 2 || bytes == 0) return 0;
  return static_cast<double>(largest().bytes) * known / static_cast<double>(bytes);
}

void History::sample(double time) {
  traffic.time = time;
  const double spacing = std::max(0.02, 2 * time / most_samples);
  if (!samples.empty() && time - samples.back().time < spacing) return;
  samples.push_back(traffic);
  if (samples.size() <= most_samples) return;
  double kept_at = -spacing;
  std::erase_if(samples, [&](const Traffic& each) {
    if (each.time - kept_at < spacing) return true;
    kept_at = each.time;
    return false;
  });
}

void History::add_restart(double time, std::string cause) {
  if (restarts.size() == most_restarts) {
    restarts.erase(restarts.begin());
    restart_causes.erase(restart_causes.begin());
  }
  restart_causes.push_back(std::move(cause));
  restarts.push_back(time);
}

void History::add_failure(FailedAttempt failure) {
  ++failure_count;
  if (failures.size() == most_failures) failures.erase(failures.begin());
  failures.push_back(std::move(failure));
}

Traffic History::traffic_at(double time) const {
  if (time >= traffic.time) return traffic;
  const auto later = std::ranges::upper_bound(samples, time, {}, &Traffic::time);
  const Traffic before = later == samples.begin() ? Traffic{} : *(later - 1);
  const Traffic after = later == samples.end() ? traffic : *later;
  const double share = std::max(0.0, time - before.time) / std::max(after.time - before.time, 1e-9);
  const auto between = [&](std::uint64_t Traffic::*field) {
    return before.*field +
           static_cast<std::uint64_t>(share * static_cast<double>(after.*field - before.*field));
  };
  return {time, between(&Traffic::input), between(&Traffic::shuffle), between(&Traffic::output)};
}

}  // namespace mr::detail
