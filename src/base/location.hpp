#pragma once

#include <cstdint>
#include <string>

#include "base/wire.hpp"

namespace mr::detail {

// Where a copy of a map task's output is: a range of its worker's file on scratch, or of a pack.
struct Location {
  std::string path;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;  // of the output's index
  std::uint64_t attempt = 0;   // that began the file, and so names it; 0 in a pack
  MR_FIELDS(path, offset, size, checksum, attempt)
};

}  // namespace mr::detail
