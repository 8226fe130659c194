#pragma once

#include <map>
#include <vector>

#include "format/input/access_points.hpp"

namespace mr::detail {

// Builds the index of one compressed file, in rounds of requests.
//
// Most of the file is searched from guessed starts, all at once. What was found from a guess counts
// only when the points from the file's start lead to it, so a wrong guess costs only time.
class FileIndex {
 public:
  struct Rules {
    std::uint64_t spacing = 0;
    std::uint64_t gzip_spacing = 0;  // inside a member, where a point holds 32 KiB
    bool may_decompress = false;
    std::uint64_t memory = 0;
  };

  FileIndex(const InputFile& file, std::uint32_t number, Compression compression, Rules rules);

  // Adds none once it is finished or has given up.
  void add_requests(std::vector<IndexRequest>& requests);
  void take(IndexAnswer answer);
  // If the file can be split, sets its length and its splits, whose names are access points.
  void plan_splits(InputFile& file) const;

 private:
  void add_points(std::vector<AccessPoint> points);
  void start_decompressing();
  bool is_finished() const { return points_.back().byte() == next_.file.size; }

  Rules rules_;
  IndexRequest next_;
  std::vector<AccessPoint> points_;
  std::map<std::uint64_t, std::vector<AccessPoint>> guesses_;  // by their first bits
  bool has_guessed_ = false;
  bool has_given_up_ = false;
};

}  // namespace mr::detail
