#include "table/job/active_job.hpp"

#include <fmt/format.h>

#include "base/process_wide.hpp"
#include "format/output_names.hpp"
#include "table/client/client.hpp"
#include "table/files/snapshot.hpp"
#include "table/job/part_writer.hpp"
#include "table/model/cell_json.hpp"

namespace mr::detail::tables {
namespace {

// A table as the lines that `table scan` prints.
class TableText final : public TableReader<std::string> {
 public:
  bool read(Cursor& /*in*/, std::string& line) override {
    const Cell* const cell = splits_.next_cell();
    line.clear();
    if (cell != nullptr) append_json(line, *cell);
    line.append(read_slack, '\0');
    return cell != nullptr;
  }
};

// Gives those to a map that expects the lines of a file.
class TextMapper final : public Mapper {
 public:
  TextMapper(std::unique_ptr<Mapper> mapper, bool with_ending)
      : mapper_(std::move(mapper)), with_ending_(with_ending) {}

  void setup() override { mapper_->setup(); }
  void process(const Records& records) override {
    if (records.spans.empty()) return;
    const auto& line = *static_cast<const std::string*>(records.object);
    const RecordSpan span{
        0, static_cast<std::uint32_t>(line.size() - read_slack - (with_ending_ ? 0 : 1))};
    const std::string_view text(line.data(), span.size);
    mapper_->process({text, records.offset, {&span, 1}, &text});
  }
  std::uint64_t teardown() override { return mapper_->teardown(); }

 private:
  const std::unique_ptr<Mapper> mapper_;
  const bool with_ending_;
};

void adapt_input(InputSpec& input, const Options& options, std::size_t stage) {
  const std::vector<std::string> paths = input.paths ? input.paths() : options.inputs;
  const auto tables = std::ranges::count_if(paths, [](const std::string& path) {
    return is_table(path) || path.ends_with(snapshot_suffix);
  });
  if (tables == 0 && !(input.traits.reads_table && !paths.empty())) return;
  if (tables != std::ssize(paths) || (!input.paths && !options.files_from.empty())) {
    refuse(input.traits.reads_table ? "this job reads tables; name each as table:NAME"
                                    : "one map cannot read both tables and files");
  }
  if (input.paths) {
    input.paths = [paths, stage] {
      std::vector<std::string> snapshots = paths;
      for (std::string& path : snapshots) path = ActiveJob::get()->snapshot_of(path, stage);
      return snapshots;
    };
  }
  if (input.traits.reads_table || !input.make_mapper) return;
  const bool has_reader = !input.format.empty();
  if ((has_reader && !input.traits.gives_lines) || !options.delimiter.empty() ||
      options.record_size != 0)
    refuse("this job reads files of a format of its own, and no table; export it with table scan");
  input.make_reader = [] { return std::make_unique<TableText>(); };
  input.traits = TableText().traits();
  input.make_mapper = [make = input.make_mapper,
                       blocks = input.maps_blocks || has_reader](TaskHost& host) {
    return std::make_unique<TextMapper>(make(host), blocks);
  };
}

}  // namespace

std::shared_ptr<ActiveJob> ActiveJob::get() {
  auto job = ProcessWide<ActiveJob>::get();
  if (!job) refuse("name the database with --db");
  return job;
}

TableJob ActiveJob::administer(of_master::Operation operation, const std::string& table) const {
  return ProcessWide<Client>::get()->administer({std::move(operation), table, key});
}

std::string ActiveJob::snapshot_of(const std::string& path, std::size_t stage) const {
  if (!is_table(path)) return path;
  require_name("table", table_name(path));
  const std::string name = fmt::format("{}.{}{}", table_name(path), stage, snapshot_suffix);
  administer(of_master::TakeSnapshot{name}, table_name(path));
  return join(directory.job(record.number), name);
}

void ActiveJob::load(const std::string& parts) const {
  const std::string table = output.value_or(Schema{}).name;
  const std::string place = load_directory(record.number);
  std::vector<std::string> names = list_if_there(parts);
  std::erase_if(names, [](const std::string& name) { return !is_part_name(name); });
  std::vector<std::vector<Sstable>> contents(names.size());
  for_each_in_parallel(names.size(), [&](std::size_t index) {
    contents[index] = sstables_in_part(join(parts, names[index]));
  });

  of_master::Load load;
  Renames moves;
  for (std::size_t index = 0; index < names.size(); ++index) {
    for (Sstable& sstable : contents[index])
      load.sstables.emplace_back(std::move(sstable)).file = join(place, names[index]);
    if (!contents[index].empty())
      moves.emplace_back(join(parts, names[index]), directory.data(join(place, names[index])));
  }
  if (!moves.empty()) {
    directory.make_data_directory(place);
    file_system_of(parts)->rename(moves);
    sync_directory(directory.data(place));
  }
  administer(std::move(load), table);
  // The rows are in. This is so that parts which overlap do not slow every read from now on.
  Reply::of([&] { administer(of_master::Compact{false}, table); });
}

void ActiveJob::return_parts(const std::string& parts) const {
  const std::string place = directory.data(load_directory(record.number));
  Renames moves;
  for (const std::string& name : list_if_there(place))
    moves.emplace_back(join(place, name), join(parts, name));
  if (!moves.empty()) file_system_of(parts)->rename(moves);
}

bool names_tables(const JobSpec& job, const Options& options) {
  return is_table(options.output) || std::ranges::any_of(job.inputs, [&](const InputSpec& input) {
           return std::ranges::any_of(input.paths ? input.paths() : options.inputs, is_table);
         });
}

void adapt_to_tables(JobSpec& job, const Options& options, bool writes_table, std::size_t stage) {
  for (InputSpec& input : job.inputs) adapt_input(input, options, stage);
  const bool has_table_writer =
      job.writer.extension == TableOutput::writer_traits.extension && job.writer.opens_file;
  if (has_table_writer && !writes_table)
    refuse("this job writes a table; name it as -o table:NAME");
  if (!writes_table) return;
  if (!options.compress.empty())
    refuse("--compress is for text output; a table's families compress themselves");
  if (!has_table_writer && (job.writer.binary || job.writer.opens_file))
    refuse("this job writes files of a format of its own, and no table");
  job.writer.extension = TableOutput::writer_traits.extension;
  job.writer.joined_name = {};
  job.join_parts = nullptr;
  job.writes_cell_lines = !has_table_writer;
  // If the keys are rows, each tablet then gets its cells from few parts.
  job.by_range |= has_table_writer && job.make_reducer && !job.partition;
}

}  // namespace mr::detail::tables
