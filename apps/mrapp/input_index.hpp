// The names and the decompressed sizes of the inputs, which only reading them tells. The first
// stage of dedup notes them, and its last stage uses them.
#pragma once

#include <mr/mapreduce.hpp>

#include "position_list.hpp"

namespace mrapp {

// In a map: calls note(start, name, end) for each run of records from one file or member of an
// archive.
class FileRuns {
 public:
  void add(mr::MapTask& task, std::uint64_t end, const auto& note) {
    const Position start{task.file_index(), task.member_offset().value_or(0)};
    if (start != start_ || end_ == 0) {
      finish(note);
      start_ = start;
      name_ = task.file();
    }
    end_ = end;
  }
  void finish(const auto& note) {
    if (end_ != 0) note(start_, name_, std::exchange(end_, 0));
  }

 private:
  Position start_;
  std::string name_;
  std::uint64_t end_ = 0;
};

// In the one reducer that gets all those, in input order. It writes a side file.
class InputIndexWriter {
 public:
  void add(const Position& start, std::string_view name, std::uint64_t end, mr::Task& out);
  // The counter `input_extent` is then the size of all.
  void finish(mr::Task& out);

 private:
  Position start_{UINT32_MAX, 0};
  std::uint64_t before_ = 0;  // the bytes of earlier files
  std::uint64_t end_ = 0;
};

class InputIndex {
 public:
  // Of the stage that wrote it, which had at least one record.
  explicit InputIndex(const std::string& directory);

  // In all the inputs, joined.
  std::uint64_t offset_of(const Position& position) const {
    return find(position).before + position.second;
  }
  // Appends name<TAB>offset. A tab, line break or backslash in the name is escaped.
  void append_place(std::string& text, const Position& position) const;

 private:
  struct Entry {
    Position start;
    std::uint64_t before = 0;
    std::string name;
  };
  const Entry& find(const Position& position) const;

  std::vector<Entry> entries_;
};

}  // namespace mrapp
