#include "mr/csv.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/codec/compression.hpp"
#include "format/codec/text_check.hpp"
#include "format/csv/file_start.hpp"
#include "format/csv/row_finder.hpp"
#include "mr/detail/string_sink.hpp"
#include "mr/lines.hpp"

namespace mr {

std::size_t CsvHeader::index_of(std::string_view name) const {
  const bool is_exact = std::ranges::find(names, name) != names.end();
  const auto is_it = [&](std::string_view each) {
    return is_exact ? each == name : detail::is_same_name(each, name);
  };
  const auto found = std::ranges::find_if(names, is_it);
  if (std::ranges::count_if(names, is_it) == 1)
    return static_cast<std::size_t>(found - names.begin());
  if (found != names.end()) detail::refuse("two columns are named " + detail::quote(name));
  constexpr std::size_t most_shown = 40;
  std::vector<std::string> shown;
  for (const std::string& each : names) {
    if (shown.size() < most_shown) shown.push_back(detail::quote(each.substr(0, 60)));
  }
  detail::refuse(fmt::format(
      "there is no column {}; the columns are {}{} (if that is no header, give --header-row or "
      "--no-header)",
      detail::quote(name), fmt::join(shown, ", "), names.size() > most_shown ? ", ..." : ""));
}

void CsvHeader::append_cell(std::string& row, std::string_view cell) const {
  const bool needs_quotes = std::ranges::any_of(cell, [&](char byte) {
    return byte == separator || byte == '\n' || byte == '\r' || (byte == '"' && quotes);
  });
  if (needs_quotes && !quotes)
    throw std::invalid_argument("with no quotes, a cell cannot hold " + detail::quote(cell));
  if (!needs_quotes) return row.append(cell), void();
  row += '"';
  for (const char byte : cell) row.append(byte == '"' ? 2 : 1, byte);
  row += '"';
}

struct Csv::Reading {
  void read_start(Cursor& in, const CsvOptions& options);
  void parse_long_row(Cursor& in);
  bool is_repeated_header() const;
  bool may_be_several_rows() const;
  std::string problem_of_row(const CsvOptions& options) const;
  std::uint64_t first_row_from(std::uint64_t offset, Cursor& in) const;
  void check_next_split(Cursor& in) const;

  std::string path;
  CsvHeader header;
  std::uint64_t headers_read = 0;
  std::vector<std::size_t> chosen;
  detail::RowFinder::Shape shape;
  bool head_has_quotes = false;
  detail::RowParser row;
};

// Every split comes to the same answer, from the same bytes.
void Csv::Reading::read_start(Cursor& in, const CsvOptions& options) try {
  const std::uint64_t text_start = in.head().starts_with(detail::byte_order_mark) ? 3 : 0;
  if (in.begin() == 0) in.skip(std::min(in.peek(3).size(), text_start - in.offset()));
  std::optional<detail::CsvStart> start;
  for (std::size_t size = 64 * detail::KiB; !start; size *= 2) {
    if (size > 2 * in.record_limit())
      throw std::invalid_argument(
          "its first rows are too long for --memory, or a quote is not closed");
    const std::string copy = in.begin() == 0 ? "" : in.read_at(text_start, size);
    const std::string_view head = in.begin() == 0 ? in.peek(size).substr(0, size) : copy;
    start = detail::read_csv_start(head, head.size() < size, in.path(), options);
    head_has_quotes = head.find('"') != std::string_view::npos;
  }
  header = std::move(start->header);
  ++headers_read;
  const std::size_t width = header.names.size();
  row.syntax = {header.separator, header.quotes};
  shape = {row.syntax, text_start, text_start + start->size, width, options.short_rows ? 1 : width};
  chosen.resize(options.columns.empty() ? width : 0);
  std::iota(chosen.begin(), chosen.end(), 0);
  for (const std::string& name : options.columns) {
    if (width > 0) chosen.push_back(header.index_of(name));
  }
  path = in.path();
} catch (const std::invalid_argument& error) {
  in.fail(0, error.what());
} catch (const Error& error) {
  in.fail(0, error.what());
}

std::uint64_t Csv::Reading::first_row_from(std::uint64_t offset, Cursor& in) const {
  // A sample has thousands of places, and no harm comes of one that is wrong.
  const std::uint64_t distance = in.is_sample() && !head_has_quotes ? 16 : 256 * detail::KiB;
  return detail::RowFinder(in, shape).first_row_from(offset, distance);
}

void Csv::Reading::check_next_split(Cursor& in) const {
  if (in.end() >= in.file_size() || in.is_sample()) return;
  if (first_row_from(in.end(), in) == in.offset()) return;
  in.fail(
      in.end(),
      "the file cannot be split here, inside a long quoted cell that looks like rows; look for a "
      "stray quote before it, or give a --split-size larger than the file");
}

// For one that goes past the bytes in memory.
void Csv::Reading::parse_long_row(Cursor& in) {
  std::string_view bytes = in.peek(1);
  for (bool reach_end = false; !row.parse(bytes, reach_end);) {
    if (bytes.size() > in.record_limit()) {
      in.fail(in.offset(),
              fmt::format("the row is longer than {} (an eighth of --memory); {}",
                          detail::format_bytes(in.record_limit()),
                          row.is_unclosed ? "it may have a stray quote" : "raise that"));
    }
    const std::size_t wanted = std::min(2 * bytes.size(), in.record_limit() + 1);
    bytes = in.peek(wanted);
    reach_end = bytes.size() < wanted;
  }
}

// As where files were joined. With one column it could well be data.
[[gnu::always_inline]] inline bool Csv::Reading::is_repeated_header() const {
  return header.names.size() > 1 && !header.text.empty() &&
         (row.text[0] == header.text[0] || row.text[0] == detail::byte_order_mark[0]) &&
         detail::without_marks(row.text) == header.text;
}

// Much TSV has no quoting, so two stray quotes would join the rows between them.
bool Csv::Reading::may_be_several_rows() const {
  if (row.text.find('\n') == std::string_view::npos) return false;
  for (const Line line : lines(row.text)) {
    if (std::ranges::count(line.text, '\t') + 1 != std::ssize(header.names)) return false;
  }
  return true;
}

std::string Csv::Reading::problem_of_row(const CsvOptions& options) const {
  if (row.is_unclosed || row.has_stray_quote) {
    return "a quote opens a cell, and none closes it; remove the stray quote, or give --no-quotes "
           "if this file's quotes are plain characters";
  }
  const std::size_t width = header.names.size();
  const bool is_short = row.cells.size() < width;
  const auto is_blank = [](std::string_view cell) { return detail::without_spaces(cell).empty(); };
  if (is_short ? options.short_rows
               : std::all_of(&row.cells[width - 1] + 1, &row.cells.back() + 1, is_blank))
    return {};
  return fmt::format(
      "the row has {} between {}, and the {} has {}; {}",
      detail::counted(std::ssize(row.cells), "cell"), detail::quote({&header.separator, 1}),
      header.text.empty() ? "file" : "header", width,
      is_short ? "give --short-rows if the rest are empty"
               : "quote a cell that holds the separator, or give --separator or --header-row");
}

struct Csv::Writing {
  CsvHeader form;
  detail::StringSink cell;
  std::string row;
  std::size_t cells = 0;  // that have begun

  void end_cell() {
    if (cells > 1) row += form.separator;
    if (cells > 0) form.append_cell(row, cell.take());
  }
};

Csv::Csv(CsvOptions options) : options_(std::move(options)), reading_(std::make_unique<Reading>()) {
  if (std::string_view("\"\r\n").find(options_.separator) != std::string_view::npos)
    throw std::invalid_argument("the separator cannot be a quote or a line break");
}

Csv::~Csv() = default;

std::string_view Csv::suffix_of(std::string_view path) {
  if (detail::compression_by_name(std::string(path)) != detail::Compression::plain)
    path = path.substr(0, path.rfind('.'));
  std::string end(path.substr(path.size() - std::min<std::size_t>(path.size(), 4)));
  for (char& letter : end)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return end == ".csv" ? ".csv" : end == ".tsv" ? ".tsv" : "";
}

const CsvHeader& Csv::header() const { return reading_->header; }

void Csv::start(Cursor& in) {
  Reading& state = *reading_;
  if (state.path != in.path() || in.begin() == 0) state.read_start(in, options_);
  if (in.begin() == 0) return in.skip(state.shape.data_start - in.offset());
  in.seek(state.first_row_from(in.begin(), in));
}

bool Csv::read(Cursor& in, CsvRow& row) {
  Reading& state = *reading_;
  detail::RowParser& parsed = state.row;
  do {
    if (in.done()) return state.check_next_split(in), false;
    if (!parsed.parse(in.peek(1), false)) state.parse_long_row(in);
    in.mark(in.offset(), 1);
    in.skip(parsed.size());
  } while (!options_.every_row && (parsed.is_empty() || state.is_repeated_header()));

  row.problem_.clear();
  const std::size_t width = state.header.names.size();
  if (parsed.cells.size() != width || parsed.is_unclosed || parsed.has_stray_quote) [[unlikely]] {
    if (!options_.every_row) row.problem_ = state.problem_of_row(options_);
    parsed.cells.resize(width);
  } else if (parsed.has_quotes && parsed.syntax.separator == '\t' && options_.separator == 0 &&
             !options_.every_row && width > 1 && state.may_be_several_rows()) {
    row.problem_ =
        "the lines of a quoted cell look like rows; give --no-quotes if they are, or else --format "
        "tsv";
  }
  row.header_ = &state.header;
  row.header_number_ = state.headers_read;
  row.chosen_ = state.chosen;
  row.cells_ = parsed.cells.data();
  row.text_ = parsed.text;
  row.ending_ = parsed.ending;
  row.has_quotes_ = parsed.has_quotes;
  return true;
}

void Csv::begin(Part& part) {
  writing_ = std::make_unique<Writing>();
  writing_->form = {.separator = options_.separator != 0 ? options_.separator : ',',
                    .quotes = options_.quotes};
  if (!options_.has_header) return;
  if (options_.columns.empty()) throw std::invalid_argument("the writer of CSV needs its columns");
  write_cells(part, options_.columns);
}

void Csv::write_cells(Part& part, std::span<const std::string> cells) {
  for (const std::string& cell : cells) next_cell().write(cell);
  end_row(part);
}

detail::ByteSink& Csv::next_cell() {
  writing_->end_cell();
  ++writing_->cells;
  return writing_->cell;
}

void Csv::end_row(Part& part) {
  writing_->end_cell();
  const std::size_t cells = std::exchange(writing_->cells, 0);
  std::string& row = writing_->row;
  if (!options_.columns.empty() && cells != options_.columns.size()) {
    throw std::invalid_argument(
        fmt::format("the row has {}, and the writer has {}",
                    detail::counted(static_cast<std::int64_t>(cells), "cell"),
                    detail::counted(std::ssize(options_.columns), "column")));
  }
  writing_->form.keep_if_empty(row);
  part.write(row, "\n");
  row.clear();
}

}  // namespace mr
