// For a map that is given blocks of lines.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mr {

struct Line {
  std::string_view text;
  std::string_view ending;  // LF, CRLF, or nothing at the end of a file

  std::size_t size() const { return text.size() + ending.size(); }
};

// The line of `block` that holds the byte at `position`, or that ends there.
inline Line line_at(std::string_view block, std::size_t position) {
  const std::size_t begin = position == 0 ? 0 : block.rfind('\n', position - 1) + 1;
  const std::size_t feed = block.find('\n', position);
  if (feed == std::string_view::npos) return {block.substr(begin), block.substr(block.size())};
  const std::size_t end = feed > begin && block[feed - 1] == '\r' ? feed - 1 : feed;
  return {block.substr(begin, end - begin), block.substr(end, feed + 1 - end)};
}

class Lines {
 public:
  class Iterator {
   public:
    using value_type = Line;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(std::string_view block) : rest_(block), line_(line_at(block, 0)) {}

    Line operator*() const { return line_; }
    bool operator==(std::default_sentinel_t /*end*/) const { return rest_.empty(); }
    void operator++(int) { ++*this; }
    Iterator& operator++() {
      rest_.remove_prefix(line_.size());
      line_ = line_at(rest_, 0);
      return *this;
    }

   private:
    std::string_view rest_;
    Line line_;
  };

  explicit Lines(std::string_view block) : block_(block) {}
  Iterator begin() const { return Iterator(block_); }
  static std::default_sentinel_t end() { return {}; }

 private:
  std::string_view block_;
};

inline Lines lines(std::string_view block) { return Lines(block); }

bool is_utf8(std::string_view text);

// A string to search for, or any of a few, with this CPU's vector instructions.
class Literal {
 public:
  // With `any_case`, ASCII letters match in either case.
  explicit Literal(std::string text, bool any_case = false);
  // It is fastest with up to eight, of three bytes or more.
  static Literal any_of(std::vector<std::string> texts, bool any_case = false);

  // As std::string_view::find.
  std::size_t find_in(std::string_view text, std::size_t from = 0) const;

 private:
  struct Search;
  explicit Literal(std::shared_ptr<const Search> search) : search_(std::move(search)) {}

  std::shared_ptr<const Search> search_;
};

}  // namespace mr
