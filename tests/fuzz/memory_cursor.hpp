#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/harness.hpp"
#include "mr/reader.hpp"

namespace mr::fuzz {

// A cursor that gives a reader no more than it promises. A peek past the view makes a new copy of
// just the bytes asked for, so that AddressSanitizer sees a read past a view, or of an old one. A
// skip past the view throws std::logic_error, which no fuzzer catches.
class MemoryCursor final : public Cursor {
 public:
  struct Malformed {};  // not a std::exception, which a reader might catch

  MemoryCursor(std::string_view file, std::uint64_t begin, std::uint64_t end) : file_(file) {
    begin_ = offset_ = begin;
    end_ = end;
  }

  const std::string& path() const override { return name_; }
  const std::string& selector() const override { return name_; }
  std::size_t record_limit() const override { return 1 << 20; }
  std::string_view head() override { return file_.substr(0, head_size); }
  void seek(std::uint64_t offset) override {
    offset_ = offset;
    ahead_ = {};
  }
  std::string read_at(std::uint64_t offset, std::size_t size) override {
    return std::string(file_.substr(std::min(offset, file_.size()), size));
  }
  [[noreturn]] void fail(std::uint64_t /*offset*/, const std::string& /*why*/) const override {
    throw Malformed{};
  }

  void fill(std::size_t size) override {
    const std::string_view bytes = file_.substr(offset_, size);
    view_ = std::vector<char>(bytes.begin(), bytes.end());
    ahead_ = {view_.data(), view_.size()};
  }
  std::optional<Line> peek_line(std::size_t ahead) override {
    if (offset_ + ahead >= file_.size()) return std::nullopt;
    const std::size_t size = line_at(file_.substr(offset_ + ahead), 0).size();
    return line_at(peek(ahead + size).substr(ahead, size), 0);
  }
  void skip_to_line() override {
    if (begin_ > 0) seek(std::min(file_.find('\n', begin_ - 1), file_.size() - 1) + 1);
  }

  static constexpr std::size_t head_size = 64;  // small, so that short inputs reach past it

 private:
  std::string name_;
  std::string_view file_;
  std::vector<char> view_;
};

// Each record of the file as show() gives it, or nothing if some split finds the file malformed.
template <class Format, class Show>
std::optional<std::vector<std::string>> read_in_splits(Format reader, std::string_view file,
                                                       std::size_t split, Show show) {
  if (!reader.can_split(file.substr(0, MemoryCursor::head_size))) split = file.size();
  std::vector<std::string> records;
  try {
    for (std::size_t begin = 0; begin < file.size(); begin += split) {
      MemoryCursor cursor(file, begin, std::min(begin + split, file.size()));
      reader.start(cursor);
      for (typename Format::Record record; reader.read(cursor, record);)
        records.emplace_back(show(record));
    }
  } catch (const MemoryCursor::Malformed&) {
    return std::nullopt;
  }
  return records;
}

}  // namespace mr::fuzz
