#pragma once

#include <optional>
#include <vector>

#include "format/codec/compression.hpp"
#include "format/input/input.hpp"

namespace mr::detail {

// A share of the indexing of one compressed file, which any rank can do.
struct IndexRequest {
  InputFile file;
  std::uint32_t number = 0;  // of the file
  // Where to start. Unless it is certain, only its byte counts, and a point is sought from there.
  AccessPoint start;
  bool is_certain = false;
  std::uint64_t end = 0;               // a byte of the file
  std::uint64_t spacing = 0;           // the bytes of the file from one point to the next
  bool decompresses = false;           // otherwise it only follows the headers
  bool may_decompress_frames = false;  // whose headers lack their sizes
  std::uint64_t memory = 0;
  MR_FIELDS(file, number, start, is_certain, end, spacing, decompresses, may_decompress_frames,
            memory)
};

// The first point's offset is 0, and those of the others count from it.
struct IndexAnswer {
  std::uint32_t number = 0;
  bool is_certain = false;
  std::vector<AccessPoint> points;
  MR_FIELDS(number, is_certain, points)
};

// The points from the start up to the first at `end` or later, or at the file's end. There are
// fewer if the headers cannot be followed, or if a start that was not certain was none. It throws
// Fatal if it decompresses from a certain start and meets damage.
IndexAnswer find_access_points(const IndexRequest& request);

}  // namespace mr::detail
