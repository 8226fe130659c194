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

// One partition of one run. Equal keys are ordered by their map, and then by its runs.
struct Segment {
  Origin origin;
  std::uint32_t run = 0;
  std::uint32_t largest_block = 0;
  std::uint64_t size = 0;
  std::vector<Extent> extents;
  bool merged = false;  // from several, so each value starts with the numbers of its map and run

  // If so, it is read where it is, and must have read_slack.
  bool is_in_memory() const { return extents.size() == 1 && extents[0].memory != nullptr; }
};

// Spilled data is missing or fails its checksum.
class LostData : public std::runtime_error {
 public:
  LostData(Origin from, const std::string& cause) : std::runtime_error(cause), origin(from) {}
  Origin origin;
};

}  // namespace mr::detail
