// What a record is for sort, dedup, shuffle and group: a line, a row of CSV, or a JSON document.
#pragma once

#include <mr/mapreduce.hpp>
#include <string>
#include <vector>

namespace mrapp {

// What rank 0 has found out about the inputs.
struct RowLayout {
  enum class Format : std::uint8_t { lines, csv, json_lines };

  Format format = Format::lines;
  mr::CsvHeader header;     // of the first file that has one, and so of the output
  std::uint64_t bytes = 0;  // an estimate, where files are compressed
  bool is_by_name = false;

  // For a map that reads lines. The names in an archive are known only then.
  void check_lines(const mr::MapTask& task) const;

  bool is_csv() const { return format == Format::csv; }
  std::string_view csv_suffix() const { return header.separator == '\t' ? ".tsv" : ".csv"; }
  // Of parts that hold such rows. It promises a header.
  std::string_view suffix() const { return header.text.empty() ? "" : csv_suffix(); }
  // What each of them starts with.
  std::string first_line() const { return header.text.empty() ? "" : header.text + header.ending; }

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive& format& header& bytes& is_by_name;
  }
};

// The options that say so.
class RowFormat {
 public:
  // What a job does with the records.
  struct Use {
    std::vector<std::string> columns;  // that it reads
    bool every_row = false;            // it has no header
    bool needs_columns = false;        // plain lines will not do
    bool prefers_json = false;         // to plain lines, whatever the file's name
  };

  // `use` is called once the options are read.
  void add_to(mr::Job<>& job, std::function<Use()> use);
  // Under --delimiter and --record-size every file is plain.
  const RowLayout& layout() const { return layout_; }
  mr::Csv reader() const { return mr::Csv(csv_options()); }

 private:
  RowLayout::Format format_of(const std::vector<mr::ListedFile>& files) const;
  RowLayout survey(const std::vector<mr::ListedFile>& files, const mr::Options& options) const;
  mr::CsvOptions csv_options() const;

  std::function<Use()> use_;
  RowLayout layout_;
  std::string format_;
  std::string separator_;
  unsigned header_row_ = 0;
  bool no_header_ = false;
  bool no_quotes_ = false;
  bool short_rows_ = false;
};

// Gives each row in the form of the first file, whose columns another may have in another order.
class RowsAsFirstFile {
 public:
  explicit RowsAsFirstFile(mr::CsvHeader first) : first_(std::move(first)) {}

  // Each lasts until the next call. This one is the row's own text where it can be.
  std::string_view text_of(const mr::CsvRow& row) {
    if (row.header_number() != header_number_) follow(row);
    return is_same_ ? row.text() : rewritten(row);
  }
  // The same for rows that differ only in their quotes.
  std::string_view plain_text_of(const mr::CsvRow& row);

 private:
  void follow(const mr::CsvRow& row);
  std::string_view rewritten(const mr::CsvRow& row);

  mr::CsvHeader first_;
  std::uint64_t header_number_ = 0;
  bool is_same_ = false;
  std::vector<std::size_t> order_;
  std::string text_;
};

// The names in "a,b", of which one with a comma is in quotes.
std::vector<std::string> column_names(const std::vector<std::string>& lists);

// Where --shard-size or -R asks for a number of parts. 0 if neither does.
std::uint32_t parts_for(std::uint64_t bytes, mr::Size shard_size, std::uint32_t reducers);

}  // namespace mrapp
