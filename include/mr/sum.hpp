#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <stdexcept>
#include <type_traits>

namespace mr {

// A sum of doubles with no rounding until value(). Its addition is associative, so as a value
// with std::plus as the combiner it gives the same result at any split size.
class ExactSum {
 public:
  ExactSum() {}  // NOLINT(modernize-use-equals-default): that would zero all the digits
  ExactSum(const ExactSum& other) { *this = other; }
  ExactSum& operator=(const ExactSum& other) {
    first_ = other.first_;
    last_ = other.last_;
    uncarried_ = other.uncarried_;
    not_finite_ = other.not_finite_;
    for (std::size_t i = first_; i < last_; ++i) digits_[i] = other.digits_[i];
    return *this;
  }
  ExactSum(double term) { *this += term; }  // NOLINT(google-explicit-constructor): emit(key, 0.5)
  // A double would round it.
  template <std::integral Whole>
  requires(sizeof(Whole) == 8) ExactSum(Whole term)  // NOLINT(google-explicit-constructor)
      : ExactSum(static_cast<double>(term % 4096)) {
    *this += static_cast<double>(term - term % 4096);
  }

  ExactSum& operator+=(double term);
  ExactSum& operator+=(const ExactSum& other);
  friend ExactSum operator+(ExactSum left, const ExactSum& right) { return left += right; }

  // The nearest double, ties to even.
  double value() const;

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive& first_& last_& not_finite_& uncarried_;
    for (std::size_t i = first_; i < last_; ++i) archive& digits_.at(i);
  }

 private:
  static constexpr std::uint8_t digit_count = 68;
  void cover(std::uint8_t first, std::uint8_t last);
  void carry();

  // Signed base-2^32 digits, in units of the least subnormal. Those outside [first_, last_)
  // count as zero, and are never read.
  std::array<std::int64_t, digit_count> digits_;
  std::uint8_t first_ = digit_count;
  std::uint8_t last_ = 0;
  std::uint32_t uncarried_ = 0;  // bounds each digit, in units of 2^32
  double not_finite_ = 0;        // the sum of the infinities and NaNs
};

std::ostream& operator<<(std::ostream& out, const ExactSum& sum);

// The sum of a range, such as the values of a key. Floats are added exactly and rounded at the
// end; integers that overflow throw.
template <class Range>
auto sum(Range&& values) {
  using Value = std::remove_cvref_t<decltype(*values.begin())>;
  if constexpr (std::is_same_v<Value, double> || std::is_same_v<Value, float>) {
    ExactSum total;
    for (const Value value : values) total += static_cast<double>(value);
    return static_cast<Value>(total.value());
  } else {
    Value total{};
    for (const Value& value : values) {
      if constexpr (std::is_integral_v<Value>) {
        if (__builtin_add_overflow(total, value, &total)) {
          throw std::overflow_error("mr::sum overflows the value type; use a wider one");
        }
      } else {
        total += value;
      }
    }
    return total;
  }
}

}  // namespace mr
