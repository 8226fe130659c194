// How to read a format of your own.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "mr/lines.hpp"

namespace mr {

// A position in one split of an input file. A compressed file is seen
// decompressed, and is one split unless the reader's traits allow more. A view lasts until the next
// call that peeks.
class Cursor {
 public:
  virtual ~Cursor() = default;

  virtual const std::string& path() const = 0;
  // What followed the colon in an input such as file.h5:/energy.
  virtual const std::string& selector() const = 0;
  // A reader gives the records that start in [begin(), end()), and reads past the end for the last.
  std::uint64_t begin() const { return begin_; }
  std::uint64_t end() const { return end_; }
  std::uint64_t offset() const { return offset_; }
  // Of a split that the reader planned; otherwise empty.
  virtual std::string_view split_name() const { return {}; }
  virtual std::size_t record_limit() const = 0;
  // Of a file that can be split.
  virtual std::uint64_t file_size() const { return end(); }
  // Whether these records only serve to choose range partitions.
  virtual bool is_sample() const { return false; }

  // At least `size` bytes from here, and fewer only at the end of the file.
  std::string_view peek(std::size_t size) {
    if (ahead_.size() < size) [[unlikely]] {
      fill(size);
    }
    return ahead_;
  }
  // Over bytes that have been peeked at.
  void skip(std::size_t size) {
    if (size > ahead_.size()) fail_to_skip();
    ahead_.remove_prefix(size);
    offset_ += size;
  }
  // These two are only for a file that is split. In a compressed one they are quick within 256 KiB
  // of the split's ends, and at the file's start.
  virtual void seek(std::uint64_t offset) = 0;
  // It does not move the cursor. The result is shorter only at the end of the file.
  virtual std::string read_at(std::uint64_t offset, std::size_t size) = 0;
  // The first bytes of the file.
  virtual std::string_view head() = 0;

  // The line that starts `ahead` bytes from here; empty at the end of the file.
  virtual std::optional<Line> peek_line(std::size_t ahead) = 0;
  // Moves to the first line that starts in the split, or else past the split.
  virtual void skip_to_line() = 0;

  // Says where the record being read starts, if not where read() found the cursor, and how many
  // records it stands for.
  void mark(std::uint64_t offset, std::uint64_t records) {
    marked_offset_ = offset;
    marked_records_ = records;
  }
  // Fails the job, naming the file and the offset.
  [[noreturn]] virtual void fail(std::uint64_t offset, const std::string& why) const = 0;

  // Whether no record that starts here is this split's.
  bool done() { return offset() >= end() || peek(1).empty(); }

 protected:
  // Lengthens ahead_ to `size`, or to the end of the file.
  virtual void fill(std::size_t size) = 0;

  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t offset_ = 0;
  std::string_view ahead_;  // the bytes from offset_ that are in memory
  std::uint64_t marked_offset_ = 0;
  std::uint64_t marked_records_ = 0;

 private:
  [[noreturn, gnu::noinline]] static void fail_to_skip() {
    throw std::logic_error("a reader skipped bytes that it had not peeked at");
  }
};

struct ReaderTraits {
  bool text = false;               // a BOM is dropped, and UTF-16 refused
  bool lone_cr_ends_line = false;  // so a text with only CR endings is not refused
  bool splittable = true;
  bool opens_file = true;  // otherwise the cursor only names the file and the split
  bool takes_selector = false;
  bool visits_empty_files = false;
  bool one_file_per_task = false;
  bool skips_underscores = false;  // names that start with _ are not input
  bool gives_lines = false;  // as a std::string_view with their endings; a table can then stand in
  bool reads_table = false;
  bool splits_compressed = false;  // it can split, and reads the file only through the cursor
};

// What the records of an input depend on beside its own bytes. A job resumes only with the same.
struct Dependencies {
  std::vector<std::string> files;
  std::string method;  // a few words on how it is read, if a reader has more than one way
};

// A part of a file that is read whole, such as a row group or a member of an archive.
struct Split {
  std::string name;        // all that the reader needs to find it again; not empty
  std::uint64_t size = 0;  // about how many bytes it has, and no fewer than it has records
};

namespace detail {

class AnyReader {
 public:
  virtual ~AnyReader() = default;
  virtual ReaderTraits traits() const { return {}; }
  // Whether a file with these first bytes can be split, where traits() allow it.
  virtual bool can_split(std::string_view /*head*/) const { return true; }
  // Rank 0 asks at each launch.
  virtual Dependencies dependencies(const std::string& /*path*/, const std::string& /*selector*/) {
    return {};
  }
  // The length that splits divide, if not the file's size. Rank 0 asks before the first map.
  virtual std::optional<std::uint64_t> measure(const std::string& /*path*/,
                                               const std::string& /*selector*/) {
    return std::nullopt;
  }
  // The file's splits in order, for a format that cannot be cut at any byte. Its traits must say
  // that it is not splittable and opens no file. Rank 0 asks before the first map.
  virtual std::optional<std::vector<Split>> plan_splits(const std::string& /*path*/,
                                                        const std::string& /*selector*/) {
    return std::nullopt;
  }
  // The nodes that hold this range, by Slurm's names or else host names. Rank 0 asks at each
  // launch.
  virtual std::vector<std::string> preferred_nodes(const std::string& /*path*/,
                                                   std::uint64_t /*offset*/,
                                                   std::uint64_t /*size*/) {
    return {};
  }
  // Called with the cursor at the start of each split: move it to the first record.
  virtual void start(Cursor& /*in*/) {}
  // The next record, or null.
  virtual const void* next(Cursor& in) = 0;
};

}  // namespace detail

// Derive from this, with a copy constructor. `map` is given each record; if that is a std::pair,
// its two halves.
template <class T>
class Reader : public detail::AnyReader {
 public:
  using Record = T;

  // False at the end of the split.
  virtual bool read(Cursor& in, Record& record) = 0;

 private:
  const void* next(Cursor& in) final { return read(in, record_) ? &record_ : nullptr; }
  Record record_{};
};

// In place of a reader: the lines, or what --delimiter or --record-size says.
struct TextRecords {
  using Record = void;
};

// In place of a reader: the items given to mr::run_in_memory.
template <class T>
struct Items {
  using Record = T;
};

}  // namespace mr
