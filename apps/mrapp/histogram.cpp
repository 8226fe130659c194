#include <algorithm>
#include <cmath>

#include "jobs.hpp"

namespace mrapp {
namespace {

std::uint64_t bins = 100;
double range_min = NAN;
double range_max = NAN;
std::string member;
bool as_stored = false;

template <class T>
std::span<const T> numbers_in(const mr::Rows& rows) {
  return as_stored ? rows.stored<T>(0, member) : rows.get<T>(0, member);
}

struct Summary {
  std::uint64_t count = 0;
  std::uint64_t nans = 0;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
  double finite_min = HUGE_VAL;
  double finite_max = -HUGE_VAL;
  mr::ExactSum sum;

  // The sum, rounded, is divided; then what that left over is.
  double mean() const {
    const auto divisor = static_cast<double>(count);
    const double rough = count == 0 ? NAN : sum.value() / divisor;
    if (!std::isfinite(rough * divisor)) return rough;
    const double product = rough * divisor;
    return rough + (sum + -product + -std::fma(rough, divisor, -product)).value() / divisor;
  }

  Summary operator+(const Summary& other) const {
    return {count + other.count,
            nans + other.nans,
            std::min(min, other.min),
            std::max(max, other.max),
            std::min(finite_min, other.finite_min),
            std::max(finite_max, other.finite_max),
            sum + other.sum};
  }

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive& count& nans& min& max& finite_min& finite_max& sum;
  }
};

struct Summarize {
  Summary seen;

  void operator()(const mr::Rows& rows, auto& out) {
    if (rows.datasets() > 1) throw mr::Error(mr::Status::failed, "name one dataset in each file");
    const bool integers = as_stored || rows.holds_integers(0, member);
    const std::uint64_t nans_before = seen.nans;
    bool rounded = false;
    for (const double number : numbers_in<double>(rows)) {
      if (std::isnan(number)) {
        ++seen.nans;
        continue;
      }
      ++seen.count;
      seen.sum += number;
      seen.min = std::min(seen.min, number);
      seen.max = std::max(seen.max, number);
      rounded |= integers && std::abs(number) >= 0x1p53;
      if (std::isinf(number)) continue;
      seen.finite_min = std::min(seen.finite_min, number);
      seen.finite_max = std::max(seen.finite_max, number);
    }
    if (!as_stored && seen.nans > nans_before) {
      const auto missing = std::ranges::count(rows.missing(0, member), true);
      out.count("missing", missing);
      seen.nans -= static_cast<std::uint64_t>(missing);
    }
    if (!rounded) return;
    for (const long double whole : numbers_in<long double>(rows)) {
      if (std::isfinite(whole)) seen.sum += static_cast<double>(whole - static_cast<double>(whole));
    }
  }
  void teardown(auto& out) const { out.emit(0, seen); }
};

// Bin 0 is for what is below the range, and the last for what is above.
struct Bins {
  double low;
  double high;

  double edge(std::uint64_t index) const {
    return index == bins
               ? high
               : low + static_cast<double>(index) * ((high - low) / static_cast<double>(bins));
  }
  std::uint64_t bin_of(double number) const {
    if (number < low || number > high) return number < low ? 0 : bins + 1;
    auto index = std::min(
        static_cast<std::uint64_t>((number - low) / (high - low) * static_cast<double>(bins)),
        bins - 1);
    // Rounding must not put a number on the wrong side of an edge as it is printed.
    while (number < edge(index)) --index;
    while (index + 1 < bins && number >= edge(index + 1)) ++index;
    return index + 1;
  }
};

struct CountBins {
  Bins range;
  std::vector<std::uint64_t> counts;

  void setup() { counts.resize(bins + 2); }
  void operator()(const mr::Rows& rows, auto& /*out*/) {
    for (const double number : numbers_in<double>(rows)) {
      if (!std::isnan(number)) ++counts[range.bin_of(number)];
    }
  }
  void teardown(auto& out) const {
    for (std::uint64_t bin = 0; bin < counts.size(); ++bin) {
      if (counts[bin] > 0 || out.task_index() == 0) out.emit(bin, counts[bin]);
    }
  }
};

struct WriteBins {
  Bins range;
  Summary summary;
  std::int64_t missing;

  void setup(auto& out) const {
    out.emit("count", summary.count);
    out.emit("nan", summary.nans);
    if (missing > 0) out.emit("missing", missing);
    out.emit("min", summary.count == 0 ? NAN : summary.min);
    out.emit("max", summary.count == 0 ? NAN : summary.max);
    out.emit("mean", summary.mean());
  }
  void operator()(std::uint64_t bin, auto& counts, auto& out) const {
    if (bin == 0 || bin > bins) return out.emit(bin == 0 ? "below" : "above", mr::sum(counts));
    out.emit(std::pair(range.edge(bin - 1), range.edge(bin)), mr::sum(counts));
  }
};

// As NumPy chooses it.
Bins range_for(const Summary& summary) {
  const bool any = summary.finite_min <= summary.finite_max;
  Bins range{!std::isnan(range_min) ? range_min
             : any                  ? summary.finite_min
                                    : 0,
             !std::isnan(range_max) ? range_max
             : any                  ? summary.finite_max
                                    : 1};
  if (range.low == range.high) {
    const double margin = std::max(0.5, std::abs(range.low) * 1e-9);
    range = {range.low - margin, range.high + margin};
  }
  for (std::uint64_t index = 0; index < bins; ++index) {
    if (range.edge(index) < range.edge(index + 1)) continue;
    throw std::range_error(
        "the range cannot be cut into that many bins; give --min, --max or fewer --bins");
  }
  return range;
}

void two_passes(mr::Pipeline& pipeline) {
  const auto write_total = [](int key, auto& summaries, auto& out) {
    Summary total;
    for (const Summary& each : summaries) total = total + each;
    out.emit(key, total);
  };
  const mr::Datasets blocks({}, mr::Cut::any_axis);
  const mr::Stage first = pipeline.run(mr::Job<int, Summary>("summary")
                                           .map(blocks, Summarize{})
                                           .reduce(write_total, mr::RecordFile<int, Summary>{}));
  const Summary summary = pipeline.parts(first).records<int, Summary>().at(0).second;
  const Bins range = range_for(summary);
  pipeline.finish(mr::Job<std::uint64_t, std::uint64_t>("bins")
                      .map(blocks, CountBins{range})
                      .reduce(WriteBins{range, summary, first.counter("missing")}));
}

mr::AnyJob choose_histogram(mr::Options& options) {
  if (bins < 1 || bins > 1'000'000)
    throw std::invalid_argument("--bins must be from 1 to 1,000,000");
  if (range_min > range_max) throw std::invalid_argument("--min is above --max");
  options.reducers = 1;
  return mr::Job<>("histogram").stages(two_passes);
}

}  // namespace

mr::AnyJob histogram() {
  return mr::Job<>("histogram", "Summarize an HDF5 or netCDF-4 dataset, given as FILE:/name")
      .example("'run*.h5:/energy' --bins 50 -o -")
      .option("--bins", bins, "How many, of equal width (100)")
      .option("--min", range_min, "Where they start (the least finite number)")
      .option("--max", range_max, "Where they end (the greatest)")
      .option("--field", member, "The member of a compound dataset")
      .option("--stored", as_stored, "Ignore netCDF's fill values, valid range and packing")
      .choose(choose_histogram);
}

}  // namespace mrapp
