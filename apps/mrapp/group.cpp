// A key is the group's cells, each ended unless it ends the key. With --distinct, each value of
// such a column is a key of its own behind its group's, so a group with any number of them is
// counted in little memory.
#include <xxhash.h>

#include "group_totals.hpp"
#include "jobs.hpp"
#include "key_bytes.hpp"
#include "row_format.hpp"
#include "top.hpp"

namespace mrapp {
namespace {

struct GroupOptions {
  RowFormat format;
  std::vector<std::string> by, sum, mean, min, max, distinct;
  bool count = false;
  bool decimal_comma = false;
  std::uint64_t top = 0;
  std::string top_by;
} grouping;

// The options as columns of the input and of the output.
struct GroupPlan {
  GroupPlan() : columns(column_names(grouping.by)), by(columns.size()), names(columns) {
    using Kind = GroupTotals::Kind;
    const auto add = [&](Kind kind, const char* prefix, const std::vector<std::string>& lists) {
      for (const std::string& name : column_names(lists)) {
        if (kind != Kind::count) measures.push_back({kind, columns.size(), name});
        columns.push_back(name);
        names.push_back(prefix + name.substr(name.starts_with('/') ? 1 : 0));
      }
    };
    const auto& [format, groups, sum, mean, min, max, distinct, count, comma, top, top_by] =
        grouping;
    if (count || (sum.empty() && mean.empty() && min.empty() && max.empty() && distinct.empty())) {
      measures.push_back({Kind::count});
      names.emplace_back("count");
    }
    add(Kind::sum, "sum_", sum);
    add(Kind::mean, "mean_", mean);
    add(Kind::min, "min_", min);
    add(Kind::max, "max_", max);
    first_distinct = columns.size();
    add(Kind::count, "distinct_", distinct);
    for (const std::string& name : names) {
      if (std::ranges::count(names, name) > 1)
        throw std::invalid_argument("the result would have two columns '" + name + "'");
    }
    if (distincts() > 250) throw std::invalid_argument("--distinct takes at most 250 columns");
  }
  std::size_t distincts() const { return columns.size() - first_distinct; }
  bool ends_key(std::size_t column) const { return column + 1 == by && distincts() == 0; }

  // Those that are read: of --by, of the measures, and of --distinct.
  std::vector<std::string> columns;
  std::size_t by = 0;
  std::size_t first_distinct = 0;
  std::vector<GroupTotals::Measure> measures;
  std::vector<std::string> names;  // of the result's
};

// In JSON a letter keeps the string "1" apart from the number.
constexpr char json_string = 's';
constexpr char json_other = 'j';

struct EmitGroups {
  GroupPlan plan;
  GroupTotals totals;
  std::string key;
  std::string value;

  void append(std::string_view text, std::size_t column) {
    plan.ends_key(column) ? void(key += text) : append_text(key, text);
  }
  void append_cell(const mr::CsvRow& row, std::size_t column) { append(row[column], column); }
  void append_cell(const mr::Json& document, std::size_t column) {
    const auto cell = named_cell(document, column, plan.columns[column]);
    if (cell) key += cell->is_string ? json_string : json_other;
    append(cell ? cell->text : "", column);
  }

  void operator()(const auto& row, auto& out) {
    totals.start(row, value);
    if constexpr (std::is_same_v<decltype(row), const mr::CsvRow&>) {
      if (plan.ends_key(0)) return out.emit(row[0], value);
      row.text();  // which checks a row of which no cell is read
    }
    key.clear();
    for (std::size_t column = 0; column < plan.by; ++column) append_cell(row, column);
    out.emit(key, value);
    const std::size_t group_size = key.size();
    for (std::size_t column = plan.first_distinct; column < plan.columns.size(); ++column) {
      if (!named_cell(row, column, plan.columns[column])) continue;
      key.resize(group_size);
      key += static_cast<char>(column - plan.first_distinct);
      append_cell(row, column);
      out.emit(key, "");
    }
  }
  // As in SQL, the total of all rows is there even if they are none.
  void teardown(auto& out) const {
    if (plan.by == 0 && out.task_index() == 0) out.emit("", totals.of_no_rows());
  }
};

std::size_t size_of_group(std::string_view key, std::size_t cells) {
  std::size_t size = 0;
  for (; cells > 0; --cells) size = key.find(std::string_view("\0\0", 2), size) + 2;
  return size;
}

// Makes a group's line, once all its keys have come.
class GroupLines {
 public:
  GroupLines(const GroupPlan& plan, const GroupTotals& totals, RowLayout layout)
      : plan_(plan),
        totals_(totals),
        layout_(std::move(layout)),
        results_(plan.names.size() - plan.by) {}

  std::string first_line() const {
    std::string line;
    for (const std::string& name : plan_.names) append_csv(line, name);
    if (!layout_.is_csv()) return {};
    line.pop_back();
    return line + layout_.header.ending;
  }

  // Calls visit() whenever a group is whole.
  void take(std::string_view key, auto& values, const auto& visit) {
    if (plan_.distincts() > 0 && is_open_ && key.starts_with(group_)) {
      ++distinct_[static_cast<unsigned char>(key[group_.size()])];
      return;
    }
    finish(visit);
    is_open_ = true;
    group_ = key;
    distinct_.assign(plan_.distincts(), 0);
    auto next = values.begin();
    state_ = *next;
    while (++next != values.end()) {
      if (!totals_.in_place(state_, *next)) state_ = totals_(std::move(state_), *next);
    }
    // A mean that overflows is then blamed on its own key.
    totals_.finish(state_, results_.data());
  }
  void finish(const auto& visit) {
    if (!std::exchange(is_open_, false)) return;
    for (std::size_t i = 0; i < distinct_.size(); ++i)
      results_[totals_.size() + i] = std::to_string(distinct_[i]);
    visit();
  }

  const std::string& group() const { return group_; }
  const std::string& result(std::size_t number) const { return results_[number]; }
  const std::string& line() {
    line_.clear();
    object_.clear();
    std::string_view rest = group_;
    for (std::size_t column = 0; column < plan_.names.size(); ++column) {
      const std::string_view cell = column >= plan_.by       ? results_[column - plan_.by]
                                    : plan_.ends_key(column) ? rest
                                                             : take_text(rest, cell_);
      if (layout_.is_csv()) {
        append_csv(line_, cell);
      } else if (cell.empty() || column >= plan_.by) {
        object_.add(plan_.names[column], mr::Json::Field{cell.empty() ? "null" : cell});
      } else {
        object_.add(plan_.names[column], mr::Json::Field{cell.substr(1), cell[0] == json_string});
      }
    }
    if (!layout_.is_csv()) return line_.assign(object_.text()) += '\n';
    line_.pop_back();
    layout_.header.keep_if_empty(line_);
    return line_ += layout_.header.ending;
  }

 private:
  void append_csv(std::string& line, std::string_view cell) const {
    layout_.header.append_cell(line, cell);
    line += layout_.header.separator;
  }

  GroupPlan plan_;
  GroupTotals totals_;
  RowLayout layout_;
  bool is_open_ = false;
  std::string group_, state_, cell_, line_;
  std::vector<std::uint64_t> distinct_;
  std::vector<std::string> results_;
  mr::JsonObject object_;
};

struct WriteGroups {
  GroupLines lines;

  void setup(mr::ReduceOutput& out) const { out.append(lines.first_line()); }
  void operator()(std::string_view key, auto& values, mr::ReduceOutput& out) {
    lines.take(key, values, [&] { out.write(lines.line()); });
  }
  void teardown(mr::ReduceOutput& out) {
    lines.finish([&] { out.write(lines.line()); });
  }
};

struct KeepLargestGroups {
  GroupLines lines;
  Largest largest;
  std::size_t measure;
  char mark;
  std::string order;

  void offer() {
    const std::string& result = lines.result(measure);
    order.clear();
    result.empty() ? order.push_back('\0') : NumberText(result, mark, "").append_order(order);
    invert_from(order, 0);
    largest.offer(order.append(lines.group()), [&] { return lines.line(); });
  }
  void operator()(std::string_view key, auto& values, auto& /*out*/) {
    lines.take(key, values, [&] { offer(); });
  }
  void teardown(auto& out) {
    lines.finish([&] { offer(); });
    largest.teardown(out);
  }
};

mr::AnyJob choose_group(const mr::Options& /*options*/) {
  const RowLayout& layout = grouping.format.layout();
  if (grouping.decimal_comma && !layout.is_csv())
    throw std::invalid_argument("--decimal-comma is for CSV");
  if (!grouping.top_by.empty() && grouping.top == 0)
    throw std::invalid_argument("--top-by is for --top");
  const GroupPlan plan;
  const char mark = grouping.decimal_comma ? ',' : '.';
  const GroupTotals totals(plan.measures, mark);
  const GroupLines lines(plan, totals, layout);
  const std::string_view suffix = layout.is_csv() ? layout.csv_suffix() : ".jsonl";

  mr::Job<std::string_view, std::string> job("group");
  const EmitGroups emit{plan, totals};
  layout.is_csv() ? job.map(grouping.format.reader(), emit)
                  : job.map(EachDocument<EmitGroups>{emit});
  job.combine(totals);
  if (plan.distincts() > 0) {
    job.partition([by = plan.by](std::string_view key, std::size_t parts) {
      return static_cast<std::size_t>(XXH3_64bits(key.data(), size_of_group(key, by)) % parts);
    });
  }
  if (grouping.top == 0) return job.reduce(WriteGroups{lines}).suffix(suffix);

  const auto results = plan.names.begin() + static_cast<std::ptrdiff_t>(plan.by);
  const auto measure =
      grouping.top_by.empty() ? results : std::find(results, plan.names.end(), grouping.top_by);
  if (measure == plan.names.end() || (grouping.top_by.empty() && plan.names.size() > plan.by + 1))
    throw std::invalid_argument("--top-by must name a column of the result, such as " +
                                plan.names.back());
  job.reduce(KeepLargestGroups{lines, Largest(grouping.top),
                               static_cast<std::size_t>(measure - results), mark},
             TopFile{});
  return merge_largest(job, grouping.top, lines.first_line(), suffix);
}

}  // namespace

mr::AnyJob group() {
  mr::Job<> job("group", "Count and add up the rows of CSV, TSV or JSON Lines, by some columns");
  job.example("sales.csv --by region,year --count --sum price -o -")
      .option("--by", grouping.by, "The columns whose cells make a group (none: all rows are one)")
      .option("--count", grouping.count, "Count the rows (the default)")
      .option("--sum", grouping.sum, "Add up these columns, exactly")
      .option("--mean", grouping.mean, "Their means")
      .option("--min", grouping.min, "Their least numbers")
      .option("--max", grouping.max, "Their greatest numbers")
      .option("--distinct", grouping.distinct, "Count the different values in these columns")
      .option("--top", grouping.top, top_help)
      .option("--top-by", grouping.top_by, "By this one of several results, such as sum_price")
      .option("--decimal-comma", grouping.decimal_comma, "CSV: 1,5 is one and a half");
  grouping.format.add_to(job, [] { return RowFormat::Use{GroupPlan().columns, false, true}; });
  return job.choose(choose_group);
}

}  // namespace mrapp
