#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "mr/sum.hpp"

namespace mr {
namespace {
constexpr std::int64_t base = std::int64_t{1} << 32U;
constexpr std::uint32_t carry_after = 1U << 29U;
constexpr int least_exponent = -1074;
}  // namespace

void ExactSum::cover(std::uint8_t first, std::uint8_t last) {
  if (first >= last) return;
  if (first_ >= last_) first_ = last_ = first;
  while (first_ > first) digits_[--first_] = 0;
  while (last_ < last) digits_[last_++] = 0;
}

ExactSum& ExactSum::operator+=(double term) {
  if (!std::isfinite(term)) {
    not_finite_ += term;
    return *this;
  }
  if (term == 0) return *this;
  const auto bits = std::bit_cast<std::uint64_t>(term);
  const auto exponent = static_cast<unsigned>(bits >> 52U) & 0x7ffU;
  const std::uint64_t implicit_one = std::uint64_t{1} << 52U;
  const unsigned shift = exponent == 0 ? 0 : exponent - 1;
  __uint128_t magnitude = (bits & (implicit_one - 1)) | (exponent == 0 ? 0 : implicit_one);
  magnitude <<= shift % 32;

  auto digit = static_cast<std::uint8_t>(shift / 32);
  cover(digit, static_cast<std::uint8_t>(digit + (magnitude >> 64U != 0 ? 3 : 2)));
  for (; magnitude != 0; magnitude >>= 32U) {
    const std::int64_t part = static_cast<std::uint32_t>(magnitude);
    digits_[digit++] += term < 0 ? -part : part;
  }
  if (++uncarried_ > carry_after) carry();
  return *this;
}

ExactSum& ExactSum::operator+=(const ExactSum& other) {
  cover(other.first_, other.last_);
  for (std::size_t i = other.first_; i < other.last_; ++i) digits_[i] += other.digits_[i];
  not_finite_ += other.not_finite_;
  uncarried_ += other.uncarried_;
  if (uncarried_ > carry_after) carry();
  return *this;
}

// Leaves every digit but the top one in [0, base).
void ExactSum::carry() {
  cover(first_, std::min<std::uint8_t>(last_ + 1, digit_count));
  for (std::size_t i = first_; i + 1 < last_; ++i) {
    digits_[i + 1] += digits_[i] >> 32U;
    digits_[i] &= base - 1;
  }
  uncarried_ = 1;
}

double ExactSum::value() const {
  if (std::isnan(not_finite_)) return std::numeric_limits<double>::quiet_NaN();
  if (not_finite_ != 0) return not_finite_;
  if (first_ >= last_) return 0;
  ExactSum size = *this;
  size.carry();
  const bool negative = size.digits_[size.last_ - 1] < 0;
  if (negative) {
    for (std::size_t i = first_; i < size.last_; ++i) size.digits_[i] = -size.digits_[i];
    size.carry();
  }
  // The top three digits hold more bits than a double; the rest only break a tie.
  std::size_t low = size.last_;
  __uint128_t top = 0;
  while (low > first_ && top >> 64U == 0) {
    top = top << 32U | static_cast<std::uint64_t>(size.digits_[--low]);
  }
  for (std::size_t i = first_; i < low; ++i) top |= size.digits_[i] != 0 ? 1U : 0U;
  const double magnitude =
      std::ldexp(static_cast<double>(top), static_cast<int>(32 * low) + least_exponent);
  return negative ? -magnitude : magnitude;
}

std::ostream& operator<<(std::ostream& out, const ExactSum& sum) {
  return out << fmt::format("{}", sum.value());
}

}  // namespace mr
