#include "row_format.hpp"

#include <algorithm>

namespace mrapp {
namespace {

using Format = RowLayout::Format;

// Gives a file's header, and no row.
class HeaderReader final : public mr::Reader<mr::CsvHeader> {
 public:
  explicit HeaderReader(mr::CsvOptions options) : csv_(std::move(options)) {}
  mr::ReaderTraits traits() const override { return csv_.traits(); }
  void start(mr::Cursor& in) override {
    csv_.start(in);
    is_given_ = false;
  }
  bool read(mr::Cursor& /*in*/, mr::CsvHeader& header) override {
    header = csv_.header();
    return !std::exchange(is_given_, true);
  }

 private:
  mr::Csv csv_;
  bool is_given_ = false;
};

class FirstBytes final : public mr::Reader<std::string_view> {
 public:
  mr::ReaderTraits traits() const override { return {.text = true, .lone_cr_ends_line = true}; }
  bool read(mr::Cursor& in, std::string_view& bytes) override {
    bytes = in.peek(4096);
    in.skip(bytes.size());
    return !bytes.empty();
  }
};

// Reads the files in turn until visit(record) returns true.
template <class Reader>
bool read_until(const Reader& reader, const std::vector<mr::ListedFile>& files, const auto& visit) {
  struct Found {};
  try {
    for (const mr::ListedFile& file : files) {
      mr::read_all(reader, {file.path}, [&](const auto& record) {
        if (visit(record)) throw Found{};
      });
    }
    return false;
  } catch (const Found&) {
    return true;
  }
}

bool is_named_json(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.find(".json") != name.npos || name.find(".ndjson") != name.npos;
}

// A mistyped name would otherwise be null in every document.
void require_fields(const std::vector<mr::ListedFile>& files, std::vector<std::string> names,
                    bool may_skip) {
  constexpr std::uint64_t most_documents = 1'000'000;
  std::uint64_t documents = 0;
  try {
    read_until(mr::JsonLines{}, files, [&](const mr::Json& document) {
      if (documents == 0) document.find("");  // which refuses a file that is one array
      std::erase_if(names,
                    [&](const std::string& name) { return document.find(name).has_value(); });
      return ++documents == most_documents || names.empty();
    });
  } catch (const std::runtime_error&) {
    if (may_skip) return;  // the map meets that line too
    throw;
  }
  if (documents > 0 && !names.empty()) {
    throw std::invalid_argument("none of the first " + std::to_string(documents) +
                                " documents has the field '" + names[0] +
                                "'; a nested one is /a/b");
  }
}

}  // namespace

void RowLayout::check_lines(const mr::MapTask& task) const {
  if (is_by_name && task.member_offset() && !mr::Csv::suffix_of(task.file()).empty()) {
    throw mr::Error(mr::Status::failed,
                    "the archive has '" + task.file() + "'; give --format csv, or --format lines");
  }
}

void RowFormat::add_to(mr::Job<>& job, std::function<Use()> use) {
  use_ = std::move(use);
  job.option("--format", format_, "lines, csv, tsv or jsonl (by the files' names)")
      .option("--separator", separator_, "CSV: what is between cells (found in each file)")
      .option("--header-row", header_row_, "CSV: the row of the header (found below any title)")
      .option("--no-header", no_header_, "CSV: there is none, and the columns are 1, 2, 3...")
      .option("--no-quotes", no_quotes_, "CSV: a quote is a plain character")
      .option("--short-rows", short_rows_, "CSV: a row may leave out its last cells")
      .survey(layout_,
              [this](const auto& files, const auto& options) { return survey(files, options); });
}

mr::CsvOptions RowFormat::csv_options() const {
  const bool is_tab = separator_ == "\\t" || (separator_.empty() && format_ == "tsv");
  if (separator_.size() > 1 && !is_tab) throw std::invalid_argument("--separator takes one byte");
  Use use = use_();
  return {.columns = std::move(use.columns),
          .separator = is_tab ? '\t' : separator_[0],
          .quotes = !no_quotes_,
          .has_header = !no_header_,
          .header_row = header_row_,
          .short_rows = short_rows_,
          .every_row = use.every_row};
}

Format RowFormat::format_of(const std::vector<mr::ListedFile>& files) const {
  if (format_ == "csv" || format_ == "tsv") return Format::csv;
  if (format_ == "lines" || format_ == "jsonl")
    return format_ == "lines" ? Format::lines : Format::json_lines;
  if (!format_.empty()) throw std::invalid_argument("--format takes lines, csv, tsv or jsonl");

  const auto is_csv = [](const mr::ListedFile& file) {
    return !mr::Csv::suffix_of(file.path).empty();
  };
  const auto csv = std::ranges::find_if(files, is_csv);
  const auto other =
      std::ranges::find_if(files, [&](auto& file) { return file.size > 0 && !is_csv(file); });
  if (csv != files.end() && other != files.end()) {
    throw std::invalid_argument("'" + csv->path + "' is CSV by its name, and '" + other->path +
                                "' is not; choose with --include '*.csv', or give --format");
  }
  if (csv != files.end() || !separator_.empty() || header_row_ != 0 || no_header_)
    return Format::csv;
  if (!files.empty() && is_named_json(files[0].path)) return Format::json_lines;
  const Use use = use_();
  if (!use.needs_columns && !use.prefers_json) return Format::lines;
  // A job that names columns has one of the two, as on standard input. A table's cells are JSON.
  char first = '{';
  read_until(FirstBytes{}, files, [&](std::string_view bytes) {
    const std::size_t at = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf");
    if (at != bytes.npos) first = bytes[at];
    return at != bytes.npos;
  });
  if (!use.needs_columns) return first == '{' ? Format::json_lines : Format::lines;
  return first == '{' || first == '[' ? Format::json_lines : Format::csv;
}

RowLayout RowFormat::survey(const std::vector<mr::ListedFile>& files,
                            const mr::Options& options) const {
  const bool is_plain = options.record_size != 0 || !options.delimiter.empty();
  if (is_plain && (use_().needs_columns || (!format_.empty() && format_ != "lines")))
    throw std::invalid_argument(
        "--delimiter and --record-size are for plain records; CSV takes --separator");
  const bool is_raw = options.raw && format_.empty() && !use_().needs_columns;
  RowLayout found{is_plain || is_raw ? Format::lines : format_of(files)};
  found.is_by_name = format_.empty() && !is_plain;
  for (const mr::ListedFile& file : files) found.bytes += file.estimated_size;
  if (found.is_csv()) {
    read_until(HeaderReader(csv_options()), files, [&](const mr::CsvHeader& header) {
      found.header = header;
      return !header.names.empty();
    });
  } else if (const Use use = use_(); use.needs_columns) {
    if (found.format == Format::lines) throw std::invalid_argument("plain lines have no columns");
    require_fields(files, use.columns, options.skip_bad_records > 0);
  }
  return found;
}

void RowsAsFirstFile::follow(const mr::CsvRow& row) {
  const mr::CsvHeader& header = row.header();
  is_same_ = header.names == first_.names &&
             (header.separator == first_.separator || header.names.size() == 1);
  order_.clear();
  if (header.names.size() != first_.names.size()) {
    throw mr::Error(mr::Status::failed, "the files differ in their columns: one has '" +
                                            header.text + "', and the first has '" + first_.text +
                                            "'");
  }
  for (const std::string& name : first_.names)
    order_.push_back(header.names == first_.names ? order_.size() : header.index_of(name));
  header_number_ = row.header_number();
}

std::string_view RowsAsFirstFile::plain_text_of(const mr::CsvRow& row) {
  const std::string_view text = text_of(row);
  const bool may_differ = row.has_quotes() || (first_.quotes && text.find('"') != text.npos);
  return is_same_ && may_differ ? rewritten(row) : text;
}

std::string_view RowsAsFirstFile::rewritten(const mr::CsvRow& row) {
  text_.clear();
  for (const std::size_t column : order_) {
    first_.append_cell(text_, row.in_file(column));
    text_ += first_.separator;
  }
  text_.pop_back();
  first_.keep_if_empty(text_);
  return text_;
}

std::vector<std::string> column_names(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    names.emplace_back();
    bool quoted = false;
    for (const char letter : list) {
      quoted ^= letter == '"';
      if (letter == ',' && !quoted) names.emplace_back();
      if (letter != '"' && (quoted || (letter != ',' && (letter != ' ' || !names.back().empty()))))
        names.back() += letter;
    }
  }
  return names;
}

std::uint32_t parts_for(std::uint64_t bytes, mr::Size shard_size, std::uint32_t reducers) {
  if (shard_size.bytes == 0) return reducers;
  const std::uint64_t parts = std::max<std::uint64_t>(bytes, 1) / shard_size.bytes +
                              (bytes % shard_size.bytes != 0 ? 1 : 0);
  if (parts > 100'000)
    throw std::invalid_argument("--shard-size would make more than 100,000 parts");
  return static_cast<std::uint32_t>(std::max<std::uint64_t>(parts, 1));
}

}  // namespace mrapp
