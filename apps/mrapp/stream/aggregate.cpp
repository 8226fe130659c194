#include "stream/aggregate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

namespace mrapp {
namespace {

template <class Number>
Number parse(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || end != digits.data() + digits.size()) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a number of that kind", text.substr(0, 100)));
  }
  return number;
}

// As Double.toString.
std::string java_text(double number) {
  if (!std::isfinite(number))
    return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
  const bool plain = number == 0 || (std::abs(number) >= 1e-3 && std::abs(number) < 1e7);
  std::array<char, 64> buffer{};
  const std::string text(
      buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number,
                                   plain ? std::chars_format::fixed : std::chars_format::scientific)
                         .ptr);
  const std::string digits = text.substr(0, text.find('e'));
  return digits + (digits.find('.') == std::string::npos ? ".0" : "") +
         (plain ? "" : 'E' + std::to_string(std::stoi(text.substr(digits.size() + 1))));
}

}  // namespace

Aggregate::Aggregate(std::string_view key, std::uint64_t memory)
    : name_(key.substr(key.find(':') + 1)), room_(static_cast<std::int64_t>(memory)) {
  constexpr std::array<std::string_view, 8> prefixes{
      "LongValueSum:",   "LongValueMax:",   "LongValueMin:",   "DoubleValueSum:",
      "StringValueMax:", "StringValueMin:", "UniqValueCount:", "ValueHistogram:"};
  const auto* found = std::ranges::find(prefixes, key.substr(0, key.find(':') + 1));
  if (found == prefixes.end()) {
    throw std::invalid_argument(
        fmt::format("a key must start with one of {}", fmt::join(prefixes, " ")));
  }
  kind_ = static_cast<Kind>(found - prefixes.begin());
}

void Aggregate::add(std::string_view value) {
  if (kind_ == Kind::long_sum) {
    integer_ = mr::sum(std::array{integer_.value_or(0), parse<std::int64_t>(value)});
  } else if (kind_ == Kind::long_max || kind_ == Kind::long_min) {
    const auto number = parse<std::int64_t>(value);
    if (!integer_ || (number > *integer_) == (kind_ == Kind::long_max)) integer_ = number;
  } else if (kind_ == Kind::double_sum) {
    // Java trims a double, though not a long.
    value.remove_prefix(std::min(value.find_first_not_of(" \t"), value.size()));
    sum_ += parse<double>(value.substr(0, value.find_last_not_of(" \t") + 1));
  } else if (kind_ == Kind::string_max || kind_ == Kind::string_min) {
    if (!text_ || (value > *text_) == (kind_ == Kind::string_max)) text_ = value;
  } else {
    // A histogram's value may end in a tab and a count.
    const std::size_t tab = kind_ == Kind::histogram ? value.rfind('\t') : std::string_view::npos;
    const auto [entry, added] = counts_.try_emplace(std::string(value.substr(0, tab)));
    entry->second += tab == std::string_view::npos ? 1 : parse<std::int64_t>(value.substr(tab + 1));
    if (added && (room_ -= std::ssize(value) + 96) < 0) {
      throw std::invalid_argument("its distinct values take more than an eighth of --memory");
    }
  }
}

// Of how often each value came: the number of values, least, median, most, mean and deviation.
std::string Aggregate::describe_histogram() const {
  std::vector<std::int64_t> counts;
  counts.reserve(counts_.size());
  for (const auto& [value, count] : counts_) counts.push_back(count);
  std::sort(counts.begin(), counts.end());
  const auto size = static_cast<double>(counts.size());
  const double mean = static_cast<double>(mr::sum(counts)) / size;
  double squares = 0;
  for (const std::int64_t count : counts) squares += std::pow(static_cast<double>(count) - mean, 2);
  return fmt::format("{}\t{}\t{}\t{}\t{}\t{}", counts.size(), counts.front(),
                     counts[counts.size() / 2], counts.back(), java_text(mean),
                     java_text(std::sqrt(squares / size)));
}

std::string Aggregate::result() const {
  if (integer_) return std::to_string(*integer_);
  if (text_) return *text_;
  if (kind_ == Kind::double_sum) return java_text(sum_.value());
  return kind_ == Kind::unique ? std::to_string(counts_.size()) : describe_histogram();
}

}  // namespace mrapp
