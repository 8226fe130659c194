// What a job is, and how far it has come. A checkpoint holds both.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/boundary.hpp"
#include "format/input/input_digest.hpp"

namespace mr::detail {

// One value of an option, as text. An option that holds a list has one for each item.
struct Setting {
  std::string name;
  std::string value;

  bool operator==(const Setting&) const = default;
  MR_FIELDS(name, value)
};

// All that is fixed before the first map.
struct JobRecord {
  std::uint64_t id = 0;  // random
  std::string name;
  std::string types;
  std::uint64_t program = 0;  // the checksum of the executable
  std::string directory;      // where relative paths start
  std::vector<Setting> options;
  std::vector<std::string> patterns;  // the inputs as the user named them
  std::string files_from;
  std::string compress;
  std::string delimiter;
  std::uint64_t record_size = 0;
  std::vector<InputFile> inputs;
  std::vector<InputFile> side_data;
  std::vector<Piece> pieces;
  std::uint32_t maps = 0;
  std::uint32_t reduces = 0;
  std::vector<Boundary> boundaries;
  // Of a pipeline's first launch, since they decide the parts of a stage that has no reduce.
  std::uint64_t split_size = 0;
  std::uint32_t workers = 0;
  InputDigests digests;  // only in the record that a finished stage leaves
};

// A directory of map outputs on one node, or with no node a pack. Inside OUT its path is relative.
struct Place {
  std::string node;
  std::string path;
};

struct OutputCopy {
  std::uint32_t task = 0;
  std::uint32_t place = 0;
  std::uint64_t attempt = 0;  // names the file in a directory; 0 in a pack
  std::uint64_t offset = 0;
  std::uint64_t size = 0;  // 0 if there is no such copy
  std::uint64_t checksum = 0;
};

// A part or a side file. It is written as `staged` in a launch's directory, then renamed.
struct OutputFile {
  std::uint32_t task = 0;
  std::string name;
  std::string staged;
  std::uint64_t size = 0;
  MR_FIELDS(task, name, staged, size)
};

struct BadRecord {
  std::uint32_t task = 0;
  std::uint32_t file = 0;
  std::uint64_t position = 0;  // a map's byte offset, or the number of a reduce's key
  std::string key;             // as text
  std::string cause;
  MR_FIELDS(task, file, position, key, cause)
};

struct Counter {
  std::string name;
  std::int64_t value = 0;
};

// In JobState::finished: the task has been counted, but its files have gone and are to be redone.
inline constexpr std::uint8_t counted_only = 2;

// How far a job has come.
struct JobState {
  std::uint64_t job = 0;               // JobRecord::id
  std::vector<std::uint8_t> finished;  // for each task: 1 if its counters and files are in here
  std::vector<Place> places;
  std::vector<OutputCopy> on_scratch;
  std::vector<OutputCopy> saved;
  std::vector<OutputFile> files;
  std::vector<BadRecord> skipped;
  std::vector<Counter> counters;
  std::vector<Setting> settings;  // the options that `resume` carries over
  InputDigests digests;
  // If this holds only what has changed since the state before it: the tasks that did, in order.
  // `finished` and `digests.maps` are then for those alone, and `places` and `files` are additions.
  std::optional<std::vector<std::uint32_t>> changed;

  void apply(JobState changes);
};

}  // namespace mr::detail
