// For a map that is given blocks of lines.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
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

namespace detail {

inline constexpr std::size_t line_window = 1024;
using LineEnds = std::array<std::uint32_t, line_window + 64>;
// Of the lines in about the first line_window bytes, with this CPU's vector instructions. It may
// find none.
std::size_t find_line_ends(std::string_view text, LineEnds& ends);

}  // namespace detail

class Lines {
 public:
  class Iterator {
   public:
    using value_type = Line;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(std::string_view block) : rest_(block) { find_line(); }

    Line operator*() const {
      return {{rest_.data(), text_}, {rest_.data() + text_, size_ - text_}};
    }
    bool operator==(std::default_sentinel_t /*end*/) const { return rest_.empty(); }
    void operator++(int) { ++*this; }
    [[gnu::always_inline]] Iterator& operator++() {
      rest_.remove_prefix(size_);
      find_line();
      return *this;
    }

   private:
    [[gnu::always_inline]] void find_line() {
      if (next_ == count_ && !scan_ahead()) return;
      const std::size_t end = ends_[next_++];
      size_ = end - std::exchange(passed_, end);
      text_ = size_ - 1 - (size_ > 1 && rest_[size_ - 2] == '\r' ? 1 : 0);
    }

    // False if it has found no end, and then the next line in another way.
    [[gnu::noinline]] bool scan_ahead() {
      next_ = passed_ = 0;
      count_ = detail::find_line_ends(rest_, ends_);
      if (count_ > 0) return true;
      const Line line = line_at(rest_, 0);
      text_ = line.text.size();
      size_ = line.size();
      return false;
    }

    std::string_view rest_;
    std::size_t text_ = 0;
    std::size_t size_ = 0;
    std::size_t next_ = 0;
    std::size_t count_ = 0;
    std::size_t passed_ = 0;
    detail::LineEnds ends_;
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
