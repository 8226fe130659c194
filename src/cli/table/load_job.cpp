#include "base/process_wide.hpp"
#include "cli/table/command.hpp"
#include "mr/job.hpp"
#include "table/client/client.hpp"
#include "table/job/active_job.hpp"
#include "table/model/cell_json.hpp"
#include "table/tablet/keys.hpp"

namespace mr::detail {
namespace {

std::string loaded_table;

// Here too, so that a wrong cell is named by its place in the input.
struct CheckFamily {
  std::shared_ptr<tables::ActiveJob> job;
  std::string role;

  void operator()(const Cell& cell) {
    if (!job) {
      job = tables::ActiveJob::get();
      role = ProcessWide<tables::Client>::get()->options().role;
    }
    if (!job->output) return;
    const tables::FamilySchema& family = job->output->family_of(cell.column);
    if (!family.lets_write(role)) job->output->deny(role, "write", family);
  }
};

// The keys sort as a family's own do, so a part's SSTables need no second sort.
struct EmitCell {
  std::string key;
  Timestamp job_time = 0;

  void setup() { job_time = tables::ActiveJob::get()->record.time; }
  void operator()(const Cell& cell, MapOutput<std::string_view, std::string_view>& out) {
    key.clear();
    tables::append_key_text(key, cell.row);
    tables::append_key_text(key, cell.column);
    tables::append_key_time(key, ~(cell.time == current_time ? job_time : cell.time));
    out.emit(key, cell.value);
  }
};

struct WriteCell {
  std::string row;
  std::string column;

  void operator()(std::string_view key, auto& values, auto& out) {
    const std::size_t row_end = tables::end_of_text(key, 0);
    tables::decode_key_text(key, row);
    tables::decode_key_text(key.substr(row_end), column);
    const Timestamp time = ~tables::key_time(key, key.size() - sizeof time);
    for (const std::string_view value : values) out.emit(row, column, value, time);
  }
};

}  // namespace

const JobSpec& table_load_job() {
  static const JobSpec job = Job<std::string_view, std::string_view>(
                                 "table load", "Add cells in any order to a table, all at once")
                                 .option("NAME", loaded_table, "The table")
                                 .map(tables::TableLines<Cell>(CheckFamily{}), EmitCell{})
                                 .reduce(WriteCell{}, TableOutput{});
  return job;
}

void name_loaded_table(Options& options) {
  if (!options.output.empty()) refuse("table load takes no -o; its output is the table");
  options.output = std::string(tables::table_scheme) + loaded_table;
}

}  // namespace mr::detail
