#pragma once

#include <string>
#include <utility>

#include "mr/detail/record_blocks.hpp"
#include "mr/detail/tagged.hpp"
#include "mr/reader.hpp"
#include "mr/task.hpp"

namespace mr {

// The reader and the writer of typed, checksummed, splittable files of keys and values.
template <class Key, class Value>
class RecordFile final : public Reader<std::pair<Key, Value>> {
 public:
  static constexpr WriterTraits writer_traits{.extension = ".rec", .binary = true};

  void begin(Part& part) { writer_.begin(part.bytes()); }
  void write(Part& part, detail::Argument<Key> key, detail::Argument<Value> value) {
    record_.clear();
    detail::TaggedEncoder(record_) << detail::unwrap(key) << detail::unwrap(value);
    writer_.add(part.bytes(), record_);
  }
  void end(Part& part) { writer_.end(part.bytes()); }

  ReaderTraits traits() const override { return {.visits_empty_files = true}; }
  void start(Cursor& in) override { reader_.start(in); }
  bool read(Cursor& in, std::pair<Key, Value>& record) override {
    const auto bytes = reader_.next(in);
    if (!bytes) return false;
    try {
      record = {};
      detail::TaggedDecoder(*bytes) >> record.first >> record.second;
    } catch (const std::exception& error) {
      in.fail(in.offset(), error.what());
    }
    return true;
  }

 private:
  detail::BlockWriter writer_;
  detail::BlockReader reader_;
  std::string record_;
};

// A record file of any types, as the lines key<TAB>value without their ending.
class RecordFileAsText final : public Reader<std::string> {
 public:
  ReaderTraits traits() const override { return {.visits_empty_files = true}; }
  void start(Cursor& in) override { reader_.start(in); }
  bool read(Cursor& in, std::string& line) override;

 private:
  detail::BlockReader reader_;
};

}  // namespace mr
