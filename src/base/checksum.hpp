#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>

namespace mr::detail {

// XXH3, 64 bits: the same on every machine and in every release.
std::uint64_t checksum(std::string_view bytes);

// The checksum of all that has been added, however it was cut.
class RunningChecksum {
 public:
  RunningChecksum();
  ~RunningChecksum();
  void add(std::string_view bytes);
  std::uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The checksum of the pieces joined.
std::uint64_t checksum_joined(std::initializer_list<std::string_view> pieces);

}  // namespace mr::detail
