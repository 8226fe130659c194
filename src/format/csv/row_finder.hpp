#pragma once

#include <cstdint>

#include "format/csv/row_parser.hpp"
#include "mr/reader.hpp"

namespace mr::detail {

// Finds where rows start in the middle of a file, where a line break may be inside quotes.
//
// It reads some bytes before the place in every state that the parser could be in. Any ordinary
// quoted cell brings all those to one, and the answer is then certain. If none does, it guesses
// that no quote was open. The answer depends only on the file, so the task before, which knows, can
// check it.
class RowFinder {
 public:
  struct Shape {
    CsvSyntax syntax;
    std::uint64_t text_start = 0;  // after any byte order mark
    std::uint64_t data_start = 0;
    std::size_t most_cells = 0;
    std::size_t least_cells = 0;
  };

  RowFinder(Cursor& file, const Shape& shape) : file_(file), shape_(shape) {}

  // The first start of a row at `offset` or later, which is not 0; or else the file's size. It
  // looks back at least `distance` before it guesses.
  std::uint64_t first_row_from(std::uint64_t offset, std::uint64_t distance) const;

 private:
  enum class State : std::uint8_t { cell_start, unquoted, quoted, after_quote };

  State advance(State state, std::string_view bytes) const;
  std::uint64_t end_of_row(State state, std::uint64_t offset) const;
  bool rows_fit_at(std::uint64_t offset) const;

  Cursor& file_;
  const Shape shape_;
};

}  // namespace mr::detail
