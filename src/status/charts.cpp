#include "status/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"

namespace mr::detail {
namespace {

constexpr double plot_left = 96;
constexpr double width = 880;
constexpr double plot_top = 16;
constexpr std::array span_kinds{"map", "reduce", "cancelled", "backup", "failed", "death"};

// A plot whose x runs from 0 to `extent`.
class Plot {
 public:
  Plot(const char* id, double height, double extent)
      : height_(height),
        extent_(std::max(extent, 1e-3)),
        svg_(fmt::format(R"(<svg id="{}" role="img" viewBox="0 0 1000 {:.0f}">)", id,
                         plot_top + height + 22)) {}

  double x(double value) const { return plot_left + width * std::min(value / extent_, 1.0); }
  double y(double share) const { return plot_top + height_ * (1 - share); }
  void add(const std::string& element) { svg_ += element; }

  void label(double at_x, double at_y, const char* anchor, const std::string& text) {
    add(fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="{}">{}</text>)", at_x, at_y, anchor,
                    text));
  }
  void label_below(double at_x, const std::string& text) { label(at_x, y(0) + 16, "middle", text); }

  void box(const char* kind, double at_x, double at_y, double wide, double high,
           const std::string& title) {
    add(fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}">)"
                    "<title>{}</title></rect>",
                    kind, at_x, at_y, wide, high, title));
  }

  void level(const char* kind, double share, const std::string& text) {
    add(fmt::format(R"(<path class="{}" d="M{} {:.1f}h{}"/>)", kind, plot_left, y(share), width));
    label(plot_left - 8, y(share) + 4, "end", text);
  }

  void upright(const char* kind, double at_x) {
    add(fmt::format(R"(<path class="{}" d="M{:.1f} {}v{:.0f}"/>)", kind, at_x, plot_top, height_));
  }

  void time_axis() {
    const auto [unit, name] = extent_ > 5 * 3600 ? std::pair(3600.0, "h")
                              : extent_ > 300    ? std::pair(60.0, "min")
                                                 : std::pair(1.0, "s");
    const double rough = extent_ / unit / 10;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double step = decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : 2);
    for (int tick = 0; tick * step * unit <= extent_; ++tick) {
      upright("grid", x(tick * step * unit));
      label_below(x(tick * step * unit), fmt::format("{:.6g} {}", tick * step, name));
    }
  }

  void restarts(const std::vector<double>& times) {
    double labelled = -width;
    for (const double time : times) {
      upright("restart", x(time));
      if (x(time) - labelled > 50) label(labelled = x(time), plot_top - 4, "middle", "restart");
    }
  }

  std::string finish() { return std::move(svg_) + "</svg>"; }

 private:
  double height_;
  double extent_;
  std::string svg_;
};

std::string title_of(const Timeline::Span& span) {
  if (span.kind == Timeline::Kind::death) return "lost at " + format_seconds(span.start);
  const char* kind = span_kinds.at(static_cast<std::size_t>(span.kind));
  const std::string time = format_seconds(span.end - span.start);
  return span.attempts > 1 ? fmt::format("{}: {} attempts, {}", kind, span.attempts, time)
                           : fmt::format("{}: task {}, {}", kind, span.task, time);
}

}  // namespace

std::string rates_chart(const History& history, double seconds) {
  // Bytes are counted as tasks end, so with few tasks finer steps would show only spikes.
  const std::size_t steps = std::clamp<std::size_t>(history.timeline.spans.size() / 4, 8, 60);
  const double step = std::max(seconds, 1e-3) / static_cast<double>(steps);
  constexpr std::array series{std::pair("input", &Traffic::input),
                              std::pair("shuffle", &Traffic::shuffle),
                              std::pair("output", &Traffic::output)};
  const auto rate = [&](std::size_t index, std::uint64_t Traffic::*field) {
    const double start = step * static_cast<double>(index);
    const std::uint64_t before = index == 0 ? 0 : history.traffic_at(start).*field;
    return static_cast<double>(history.traffic_at(start + step).*field - before) / step;
  };
  double highest = 2;
  for (const auto& [name, field] : series) {
    for (std::size_t index = 0; index < steps; ++index)
      highest = std::max(highest, rate(index, field));
  }

  Plot plot("rates", 130, seconds);
  plot.time_axis();
  for (const double share : {0.0, 0.5, 1.0}) {
    plot.level("grid", share, format_bytes(static_cast<std::uint64_t>(share * highest)) + "/s");
  }
  for (const auto& [name, field] : series) {
    std::string path = fmt::format("M{} {:.1f}", plot_left, plot.y(0));
    for (std::size_t index = 0; index < steps; ++index) {
      path += fmt::format("V{:.1f}H{:.1f}", plot.y(rate(index, field) / highest),
                          plot.x(step * static_cast<double>(index + 1)));
    }
    plot.add(fmt::format(R"(<path class="rate {}" d="{}"/>)", name, path));
  }
  plot.restarts(history.restarts);
  return plot.finish();
}

std::string timeline_chart(const History& history, double seconds) {
  const Timeline& timeline = history.timeline;
  const std::uint32_t lanes = std::max(timeline.lanes(), 1U);
  const double row = std::clamp(384.0 / lanes, 6.0, 18.0);
  Plot plot("timeline", row * lanes, seconds);
  plot.time_axis();
  for (std::uint32_t lane = 0; lane < lanes; lane += row < 12 ? 4 : 1) {
    const std::uint32_t first = lane * timeline.workers_per_lane + 1;
    const std::uint32_t last = std::min(first + timeline.workers_per_lane - 1, timeline.workers);
    plot.label(plot_left - 8, plot_top + row * (lane + 0.5) + 4, "end",
               first >= last ? fmt::format("rank {}", first) : fmt::format("{}–{}", first, last));
  }
  auto spans = timeline.spans;
  std::ranges::stable_sort(spans, {}, &Timeline::Span::kind);
  for (const Timeline::Span& span : spans) {
    // What went wrong must show, however short it was.
    const double least = span.kind >= Timeline::Kind::backup ? 3 : 0.5;
    const double start = plot.x(span.start);
    const double wide = plot.x(span.end) - start;
    plot.box(span_kinds.at(static_cast<std::size_t>(span.kind)), start,
             plot_top + row * span.lane + 0.5, std::max(wide > 3 ? wide - 0.7 : wide, least),
             row - 1, title_of(span));
  }
  plot.restarts(history.restarts);
  return plot.finish();
}

std::string partitions_chart(const Partitions& partitions) {
  constexpr double height = 100;
  const auto count = static_cast<double>(partitions.bars.size());
  const Partitions::Bar largest = partitions.largest();
  const auto share = [&](std::uint64_t bytes) {
    return static_cast<double>(bytes) /
           static_cast<double>(std::max<std::uint64_t>(largest.bytes, 1));
  };
  Plot plot("partitions", height, count);
  plot.level("grid", 0, "0 B");
  plot.level("grid", 1, format_bytes(largest.bytes));
  double place = 0;
  for (const Partitions::Bar& bar : partitions.bars) {
    const bool outsized = bar.bytes * partitions.known > 2 * partitions.bytes;
    if (bar.bytes > 0) {
      plot.box(outsized ? "failed" : "reduce", plot.x(place + 0.1), plot.y(share(bar.bytes)),
               0.8 * width / count, height * share(bar.bytes),
               fmt::format("partition {}: {}", bar.partition, format_bytes(bar.bytes)));
    }
    ++place;
  }
  plot.label_below(plot.x(0.5), "0");
  if (count > 1) plot.label_below(plot.x(count - 0.5), std::to_string(partitions.total - 1));
  return plot.finish();
}

}  // namespace mr::detail
