#pragma once

#include <utility>

namespace mr {

// A key, or a field of one, that sorts from the greatest to the least.
template <class T>
struct Descending {
  T value{};

  Descending() = default;
  Descending(T given) : value(std::move(given)) {}  // NOLINT(google-explicit-constructor): for emit
  bool operator==(const Descending&) const = default;
  bool operator<(const Descending& other) const { return other.value < value; }

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive& value;
  }
};

}  // namespace mr
