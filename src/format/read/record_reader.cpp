#include "format/read/record_reader.hpp"

#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/codec/text_check.hpp"
#include "format/read/cursor_reader.hpp"
#include "format/read/fixed_reader.hpp"
#include "format/read/line_reader.hpp"

namespace mr::detail {

bool RecordReader::can_split(const InputFile& input) const {
  if (!traits_.splittable || !traits_.opens_file) return traits_.splittable;
  const FileContents contents(input, traits_, budget_);
  return contents.seekable() && can_split_head(contents.only_file()->head());
}

Compression RecordReader::splittable_compression(const InputFile& input) const {
  if (!traits_.splittable || !traits_.opens_file || !traits_.splits_compressed || input.length != 0)
    return Compression::plain;
  const FileContents contents(input, traits_, budget_);
  const InputStream* const file = contents.only_file();
  return file != nullptr && can_split_head(file->head()) ? file->compression() : Compression::plain;
}

void RecordReader::look_into(const InputFile& input, bool lines) const {
  FileContents contents(input, traits_, budget_);
  InputStream* const first = contents.next();
  if (first != nullptr && traits_.text) check_text_file(*first, lines);
}

void RecordReader::open(const InputFile& input, std::uint64_t offset, std::uint64_t size,
                        std::string split_name) {
  input_ = input;
  split_name_ = std::move(split_name);
  stream_ = nullptr;
  if (!traits_.opens_file) return start(offset, offset + size);
  const bool seekable = contents_.emplace(input, traits_, budget_).seekable();
  if (!split_name_.empty()) {
    stream_ = contents_->next();
    stream_->enter({from_bytes<AccessPoint>(std::exchange(split_name_, {})), offset + size},
                   budget_);
    return start(offset, offset + size);
  }
  if (!seekable && size < input.extent()) {
    throw Fatal("an earlier release split " + quote(input.path) +
                " as plain bytes; start the job again with --overwrite");
  }
  stream_ = contents_->next();
  if (stream_ != nullptr) start(offset, seekable ? offset + size : InputStream::unknown_size);
}

bool RecordReader::start_next_member() {
  if (std::exchange(stream_, nullptr) == nullptr) return false;
  stream_ = contents_->next();
  if (stream_ != nullptr) start(0, InputStream::unknown_size);
  return stream_ != nullptr;
}

std::optional<Records> RecordReader::next(Unit unit) {
  auto records = stream_ != nullptr || !traits_.opens_file ? read(unit) : std::nullopt;
  while (!records && start_next_member()) records = read(unit);
  if (records && member() != nullptr) records->offset += member()->offset;
  return records;
}

RecordReader& Readers::of(const InputFile& file) {
  if (reader_ && input_ == file.input) return *reader_;
  reader_.reset();
  input_ = file.input;
  if (const auto& make = job_.inputs.at(input_).make_reader) {
    reader_ = std::make_unique<CursorReader>(make(), budget_);
  } else if (record_size_ != 0) {
    reader_ = std::make_unique<FixedReader>(budget_, record_size_, job_.blank_records.has_value());
  } else {
    reader_ = std::make_unique<LineReader>(budget_, delimiter_);
  }
  return *reader_;
}

}  // namespace mr::detail
