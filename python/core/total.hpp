#pragma once

#include <cmath>
#include <memory>

#include "mr/sum.hpp"
#include "scalar.hpp"
#include "scratch.hpp"

namespace mr::python {

// An exact sum of integers and floats. Nearly always it fits in a slot of 8 or 16 bytes, so that
// the engine can combine it in place: a float sum is two doubles, the second being the first's
// error.
class Total {
 public:
  struct Layout {
    bool wide = false;     // 16 bytes, even if 8 would do
    bool counted = false;  // the number of terms follows, for a mean
  };
  static constexpr char narrow_integer = 'q';
  static constexpr char two_doubles = 'D';

  // False if it is no number. None adds nothing.
  bool add(const Scalar& term);
  // Takes a stored total from the start of `bytes`.
  void add_stored(std::string_view& bytes, bool counted);
  void store(Scratch& out, Layout layout);

  static bool is_nothing(char tag) { return tag == narrow_nothing || tag == wide_nothing; }
  static bool is_wide(char tag) { return tag < 'a'; }
  bool has_floats() const { return has_floats_; }
  // Each is None if nothing was added.
  py::object sum() const;
  py::object mean() const;

  // Adds `term` to high + low. False, with both unchanged, if two doubles cannot hold the sum.
  static bool add_exactly(double& high, double& low, double term) {
    const auto [sum, error] = two_sum(high, term);
    const auto [errors, lost] = two_sum(low, error);
    if (lost != 0) return false;  // so also after an overflow, which makes it NaN
    high = sum;
    low = errors;
    return true;
  }

 private:
  static constexpr char narrow_nothing = 'n';
  static constexpr char wide_nothing = 'N';

  // Knuth's: the rounded sum, and exactly what the rounding lost.
  static std::pair<double, double> two_sum(double left, double right) {
    const double sum = left + right;
    const double of_right = sum - left;
    return {sum, (left - (sum - of_right)) + (right - of_right)};
  }
  void add_float(double term);
  void move_integer_to_floats();
  double rounded() const;

  __int128_t integer_ = 0;  // 2^63 terms cannot overflow it
  double high_ = 0;
  double low_ = 0;
  std::unique_ptr<ExactSum> rest_;
  std::uint64_t terms_ = 0;  // exact only if it is stored
  bool has_floats_ = false;
};

}  // namespace mr::python
