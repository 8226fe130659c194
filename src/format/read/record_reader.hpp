#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/budget.hpp"
#include "format/codec/file_contents.hpp"
#include "format/input/input.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// What each span of a chunk covers.
enum class Unit {
  record,  // a record without its ending
  line,    // a record with its ending
  block,   // the whole chunk
};

// Reads the records that start in a range of a file, a chunk at a time. An archive is one range, in
// which each member is read as a file of its own.
class RecordReader {
 public:
  RecordReader(const ReaderTraits& traits, const Budget& budget)
      : traits_(traits), budget_(budget) {}
  virtual ~RecordReader() = default;

  // At any byte. If not, open() is given the whole file, or a split that has a name.
  virtual bool can_split(const InputFile& input) const;
  // Plain, unless this reader could read the file from access points.
  Compression splittable_compression(const InputFile& input) const;
  // Before the first map: measures the file or plans its splits. Throws if it cannot be of this
  // format.
  virtual void check(InputFile& input, bool look_inside) = 0;
  void open(const InputFile& input, std::uint64_t offset, std::uint64_t size,
            std::string split_name = {});
  // The result lasts until the next call, and has read_slack. Empty at the end of the range.
  std::optional<Records> next(Unit unit);
  virtual std::size_t records_in_chunk() const = 0;

  void take_only_samples() { is_sample_ = true; }

  // What the last chunk came from; null unless the input is an archive.
  const Member* member() const { return contents_ ? contents_->member() : nullptr; }
  std::uint64_t members_skipped() const { return contents_ ? contents_->skipped() : 0; }

 protected:
  virtual bool can_split_head(std::string_view /*head*/) const { return true; }
  // Begins on the records of stream_ that start in [begin, end).
  virtual void start(std::uint64_t begin, std::uint64_t end) = 0;
  // As next(), within stream_.
  virtual std::optional<Records> read(Unit unit) = 0;
  // Checks the input, or its first member.
  void look_into(const InputFile& input, bool lines) const;

  const ReaderTraits traits_;
  const Budget budget_;
  InputFile input_;
  std::string split_name_;
  bool is_sample_ = false;
  InputStream* stream_ = nullptr;  // null if the reader opens no file

 private:
  // False at the end of the input.
  bool start_next_member();

  std::optional<FileContents> contents_;
};

// A reader for each of a job's inputs, made when it is wanted. An input with none of its own has
// records of `record_size` bytes; if that is 0, ended by `delimiter`; if that is empty, lines.
class Readers {
 public:
  Readers(const JobSpec& job, const Budget& budget, std::string delimiter,
          std::uint64_t record_size)
      : job_(job), budget_(budget), delimiter_(std::move(delimiter)), record_size_(record_size) {}

  // It lasts until one is asked for with another input.
  RecordReader& of(const InputFile& file);
  void release() { reader_.reset(); }

 private:
  const JobSpec& job_;
  Budget budget_;
  std::string delimiter_;
  std::uint64_t record_size_;
  std::uint32_t input_ = 0;
  std::unique_ptr<RecordReader> reader_;
};

}  // namespace mr::detail
