#pragma once

#include <re2/re2.h>

#include <memory>
#include <mr/lines.hpp>
#include <optional>

#include "posix_pattern.hpp"

namespace mrapp {

// Finds the lines of a block that match, in time linear in the block.
class LineMatcher {
 public:
  // With no patterns nothing matches. Throws std::invalid_argument.
  LineMatcher(const std::optional<std::string>& patterns, const PatternOptions& options);

  bool matches(std::string_view text) const;
  // The next match in a line that is not empty, leftmost and then longest. It moves `from` past it.
  std::optional<std::string_view> next_part(std::string_view line, std::size_t& from) const;

  void start(std::string_view block);
  std::optional<mr::Line> next();

 private:
  std::size_t next_candidate();

  std::shared_ptr<const re2::RE2> regex_;
  std::shared_ptr<const re2::RE2> parts_;  // with no regard to words
  bool whole_words_;
  std::optional<mr::Literal> literals_;
  bool literals_suffice_ = false;

  std::string_view block_;
  bool has_carriage_returns_ = false;
  std::size_t position_ = 0;
};

}  // namespace mrapp
