// netCDF's conventions for missing and packed numbers, as netCDF4-python applies them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "hdf5_io/handle.hpp"
#include "mr/datasets.hpp"

namespace mr::detail::h5 {

// How stored numbers stand for real ones. A long double holds every stored number exactly.
struct Encoding {
  // One step of unpacking. NumPy takes it in single precision if that holds both operands.
  struct Step {
    double operand = 0;
    bool single = false;
    bool operator==(const Step&) const = default;
  };

  std::size_t unsigned_size = 0;  // if not 0, the integers of this size only look signed
  std::vector<long double> missing;
  bool nan_is_missing = false;
  std::optional<long double> valid_min;
  std::optional<long double> valid_max;
  std::optional<Step> scale;
  std::optional<Step> offset;

  bool operator==(const Encoding&) const = default;
  bool is_plain() const { return *this == Encoding{}; }
  bool is_packed() const { return scale || offset; }
  // What numbers of the type `stored` are compared as.
  NumberType viewed(NumberType stored) const;

  // Sets a flag for each of `count` numbers of the type `viewed`, and returns whether any is set.
  bool find_missing(NumberType viewed, const void* numbers, std::size_t count, bool* flags) const;
  void unpack(NumberType viewed, const void* numbers, std::size_t count, double* to) const;
};

// From the attributes of a dataset of the type `stored`. Those that cannot apply to it are named in
// `ignored`. The caller holds a Lock.
Encoding read_encoding(hid_t dataset, hid_t stored, std::vector<std::string>& ignored);

// netCDF keeps a dimension that has no variable as a dataset that was never written.
bool is_bare_dimension(hid_t dataset);

}  // namespace mr::detail::h5
