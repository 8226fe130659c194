#include "column_order.hpp"
#include "jobs.hpp"
#include "row_format.hpp"
#include "sort_order.hpp"

namespace mrapp {
namespace {

OrderOptions order_options;
RowFormat sorted_format;
std::vector<std::string> sorted_by;
bool sorts_decimal_commas = false;

// -t and -k keep GNU's meaning, in which a file has no header.
bool has_gnu_fields() { return !order_options.separator.empty() || !order_options.keys.empty(); }

ColumnOrder order_of_columns() {
  return {column_names(sorted_by), order_options.numeric || order_options.general_numeric,
          order_options.reverse, sorts_decimal_commas ? ',' : '.'};
}

// The value is what the key does not tell of the record: what follows it, or else all.
struct EmitKeyed {
  SortOrder order;
  bool lines;
  RowsAsFirstFile rows;

  void operator()(const mr::CsvRow& row, auto& out) {
    const std::string_view text = has_gnu_fields() ? row.text() : rows.text_of(row);
    emit(text, {text.data(), text.size() + (has_gnu_fields() && row.ending().size() == 2 ? 1 : 0)},
         out);
  }
  void operator()(std::string_view text, auto& out) {
    if (!lines) return emit(text, text, out);
    sorted_format.layout().check_lines(out);
    for (const mr::Line line : mr::lines(text)) {
      const std::size_t carriage_return = line.ending.size() == 2 ? 1 : 0;
      emit(line.text, {line.text.data(), line.text.size() + carriage_return}, out);
    }
  }

  void emit(std::string_view compared, std::string_view whole, auto& out) {
    const std::string_view key = order.key_of(compared);
    out.emit(key, order.key_is_prefix() ? whole.substr(key.size()) : whole);
  }
};

struct EmitByColumns {
  ColumnOrder order;
  RowsAsFirstFile rows;

  void operator()(const mr::CsvRow& row, auto& out) {
    out.emit(order.key_of(row), rows.text_of(row));
  }
  void operator()(const mr::Json& document, auto& out) {
    out.emit(order.key_of(document), document.text());
  }
};

struct WriteRecords {
  bool key_is_prefix;
  bool unique;
  std::string ending;
  std::string first_line;

  void setup(auto& out) const { out.append(first_line); }
  void operator()(std::string_view key, auto& records, auto& out) const {
    for (const std::string_view rest : records) {
      out.write(key_is_prefix ? key : std::string_view(), rest, ending);
      if (unique) return;
    }
  }
};

mr::AnyJob choose_sort(const mr::Options& options) {
  const SortOrder order(order_options, options);
  const RowLayout& layout = sorted_format.layout();
  const bool lines = options.record_size == 0 && options.delimiter.empty();
  const bool by_columns = !sorted_by.empty();
  if (by_columns && (has_gnu_fields() || order_options.fold_case || order_options.skip_blanks ||
                     order_options.key_size != 0))
    throw std::invalid_argument(
        "--by goes with -n, -r and -u, and not with -t, -k, -f, -b or --key-size");

  mr::Job<std::string_view, std::string_view> job("sort");
  const EmitKeyed keyed{order, lines, RowsAsFirstFile(layout.header)};
  if (const EmitByColumns named{order_of_columns(), keyed.rows}; by_columns) {
    layout.is_csv() ? job.map(sorted_format.reader(), named)
                    : job.map(EachDocument<EmitByColumns>{named});
  } else {
    layout.is_csv() ? job.map(sorted_format.reader(), keyed)
    : lines         ? job.map_blocks(keyed)
                    : job.map(keyed);
  }
  const bool unique = order_options.unique;
  const bool has_header = layout.is_csv() && !has_gnu_fields();
  return job.partition_by_range(unique ? mr::EqualKeys::together : mr::EqualKeys::may_split)
      .reduce(WriteRecords{!by_columns && order.key_is_prefix(), unique,
                           has_header ? layout.header.ending
                           : lines    ? "\n"
                                      : options.delimiter,
                           layout.first_line()})
      .suffix(layout.suffix());
}

}  // namespace

mr::AnyJob sort() {
  mr::Job<> job("sort", "Sort lines, rows of CSV, JSON Lines or fixed records, stably");
  job.example("sales.csv --by region --by price:n:r -o sorted")
      .option("--by", sorted_by, "COLUMN[:n][:r]: as numbers, descending; may be repeated")
      .option("--decimal-comma", sorts_decimal_commas, "With --by: 1,5 is one and a half");
  order_options.add_to(job);
  sorted_format.add_to(job, [] {
    return RowFormat::Use{order_of_columns().names(), has_gnu_fields() && sorted_by.empty(),
                          !sorted_by.empty()};
  });
  return job.choose(choose_sort);
}

}  // namespace mrapp
