#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/wire.hpp"

namespace mr::detail {

// The attempt of a map task that wrote some data.
struct Origin {
  std::uint32_t task = 0;
  std::uint64_t attempt = 0;
  MR_FIELDS(task, attempt)
};

// Bytes in memory, or else in a file. Whoever made the extent keeps either alive.
struct Extent {
  const char* memory = nullptr;
  const std::string* path = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// One partition of one run.
struct Segment {
  Origin origin;
  std::uint64_t offset = 0;  // in the map's output: it orders the runs of one task
  std::uint64_t size = 0;
  std::uint32_t largest_block = 0;
  std::vector<Extent> extents;
};

// Spilled data is missing or fails its checksum.
class LostData : public std::runtime_error {
 public:
  LostData(Origin from, const std::string& cause) : std::runtime_error(cause), origin(from) {}
  Origin origin;
};

}  // namespace mr::detail
