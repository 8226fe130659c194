// CSV and TSV, as spreadsheets save them. docs/readers.md says what is recognized.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mr/reader.hpp"
#include "mr/task.hpp"

namespace mr {

struct CsvOptions {
  // A reader gives these columns, in this order; with none, all. A writer's header has them.
  std::vector<std::string> columns;
  char separator = 0;            // 0 finds it in each file, and writes a comma
  bool quotes = true;            // otherwise a quote is a character like any other
  bool has_header = true;        // otherwise the columns are named 1, 2, 3 and so on
  std::uint32_t header_row = 0;  // counted from 1; 0 finds it below any title
  bool short_rows = false;       // a row may end early, and its last cells are then empty
  bool every_row = false;        // also a title, the header and empty rows, with no check
};

// What the start of a file says about its rows.
struct CsvHeader {
  std::vector<std::string> names;  // none in a file with no rows
  char separator = ',';
  bool quotes = true;
  std::string text;  // of the header's row, if there is one
  std::string ending = "\n";

  // Throws mr::Error unless exactly one column has this name, or else has it in another case.
  std::size_t index_of(std::string_view name) const;
  // Appends a cell to a row of this form, in quotes if it needs them.
  void append_cell(std::string& row, std::string_view cell) const;
  // Quotes the first cell of a row whose cells are all empty, which is otherwise taken for no row.
  void keep_if_empty(std::string& row) const {
    if (quotes && row.find_first_not_of(separator) == row.npos) row.insert(0, "\"\"");
  }

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive& names& separator& quotes& text& ending;
  }
};

// It lasts for one call of map. If the row does not fit its header, reading it throws, so that
// --skip-bad-records can skip it.
class CsvRow {
 public:
  std::size_t size() const { return chosen_.size(); }
  // A cell, without its quotes. The number is that of CsvOptions::columns, or else the file's.
  std::string_view operator[](std::size_t column) const { return in_file(chosen_[column]); }
  std::string_view operator[](std::string_view name) const {
    return in_file(header_->index_of(name));
  }
  std::string_view in_file(std::size_t column) const { return check(), cells_[column]; }

  // The row as it is in the file.
  std::string_view text() const { return check(), text_; }
  std::string_view ending() const { return ending_; }
  bool has_quotes() const { return has_quotes_; }
  const CsvHeader& header() const { return *header_; }
  // Changes whenever the header may have.
  std::uint64_t header_number() const { return header_number_; }

 private:
  friend class Csv;
  void check() const {
    if (!problem_.empty()) [[unlikely]] {
      throw std::invalid_argument(problem_);
    }
  }

  const CsvHeader* header_ = nullptr;
  std::uint64_t header_number_ = 0;
  std::span<const std::size_t> chosen_;
  const std::string_view* cells_ = nullptr;
  std::string_view text_;
  std::string_view ending_;
  bool has_quotes_ = false;
  std::string problem_;
};

// The reader and the writer. A file is split exactly, whatever its quoted cells hold.
class Csv final : public Reader<CsvRow> {
 public:
  static constexpr WriterTraits writer_traits{.extension = ".csv"};

  explicit Csv(CsvOptions options = {});
  Csv(const Csv& other) : Csv(other.options_) {}
  Csv& operator=(const Csv&) = delete;
  ~Csv() override;

  // ".csv" or ".tsv" if the name ends so, before any suffix of compression; otherwise empty.
  static std::string_view suffix_of(std::string_view path);

  ReaderTraits traits() const override {
    return {.text = true, .lone_cr_ends_line = true, .splits_compressed = true};
  }
  void start(Cursor& in) override;
  bool read(Cursor& in, CsvRow& row) override;
  // Of the file that start() was last given.
  const CsvHeader& header() const;

  // Each part starts with the header. emit() takes a field for each column.
  void begin(Part& part);
  template <class... Fields>
  void write(Part& part, const Fields&... fields) {
    ((detail::write_text(next_cell(), fields)), ...);
    end_row(part);
  }
  // The same for cells that are text already.
  void write_cells(Part& part, std::span<const std::string> cells);

 private:
  struct Reading;
  struct Writing;
  detail::ByteSink& next_cell();
  void end_row(Part& part);

  CsvOptions options_;
  std::unique_ptr<Reading> reading_;
  std::unique_ptr<Writing> writing_;
};

}  // namespace mr
