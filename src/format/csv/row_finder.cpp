#include "format/csv/row_finder.hpp"

#include <algorithm>
#include <array>

#include "base/buffer.hpp"

namespace mr::detail {

RowFinder::State RowFinder::advance(State state, std::string_view bytes) const {
  const auto after = [&](char byte) {
    return shape_.syntax.ends_cell(byte) ? State::cell_start : State::unquoted;
  };
  while (!bytes.empty()) {
    const std::size_t quote = shape_.syntax.quotes ? bytes.find('"') : std::string_view::npos;
    if (quote != 0 && state != State::quoted)
      state = after(bytes[std::min(quote, bytes.size()) - 1]);
    if (quote == std::string_view::npos) break;
    if (state != State::unquoted)
      state = state == State::quoted ? State::after_quote : State::quoted;
    bytes.remove_prefix(quote + 1);
  }
  return state;
}

// `state` is that before the byte at `offset`.
std::uint64_t RowFinder::end_of_row(State state, std::uint64_t offset) const {
  for (std::size_t size = 4 * KiB; offset < file_.file_size(); size = std::min(2 * size, MiB)) {
    const std::string bytes = file_.read_at(offset, size);
    for (std::string_view rest = bytes; !rest.empty();) {
      const auto ending = std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; });
      const std::string_view line(rest.begin(), ending == rest.end() ? ending : ending + 1);
      state = advance(state, line);
      offset += line.size();
      if (ending != rest.end() && state != State::quoted)
        return offset + (*ending == '\r' && file_.read_at(offset, 1) == "\n" ? 1 : 0);
      rest.remove_prefix(line.size());
    }
  }
  return file_.file_size();
}

bool RowFinder::rows_fit_at(std::uint64_t offset) const {
  const std::string bytes = file_.read_at(offset, 16 * KiB);
  std::string_view rest = bytes;
  RowParser row(shape_.syntax);
  for (int count = 0; count < 16 && !rest.empty() && row.parse(rest, false); ++count) {
    const bool fits =
        row.cells.size() >= shape_.least_cells && row.cells.size() <= shape_.most_cells;
    if (!fits && !row.is_empty()) return false;
    rest.remove_prefix(row.size());
  }
  return true;
}

std::uint64_t RowFinder::first_row_from(std::uint64_t offset, std::uint64_t distance) const {
  constexpr std::uint64_t growth = 16;
  constexpr std::uint64_t farthest = 64;  // times the distance, while the rows do not fit
  // The row at the start of the text is the first split's, even if that ends inside the mark.
  offset = std::max(offset, shape_.text_start + 1);
  if (offset <= shape_.data_start) return shape_.data_start;
  const std::uint64_t last = offset - 1;
  for (std::uint64_t back = KiB;; back *= growth) {
    const std::uint64_t first = last - std::min(back, last - shape_.data_start);
    std::array states{State::cell_start, State::unquoted, State::quoted, State::after_quote};
    for (std::uint64_t at = first; at < last; at += MiB) {
      const std::string bytes = file_.read_at(at, std::min(MiB, last - at));
      for (State& state : states) state = advance(state, bytes);
    }
    const bool is_certain = first == shape_.data_start || !shape_.syntax.quotes ||
                            std::ranges::count(states, states[0]) == std::ssize(states);
    if (!is_certain && back < distance) continue;
    const std::uint64_t row = end_of_row(states[0], last);
    if (is_certain || back >= farthest * distance || rows_fit_at(row)) return row;
  }
}

}  // namespace mr::detail
