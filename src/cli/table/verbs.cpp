#include <fmt/format.h>

#include "base/process_wide.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"
#include "cli/table/command.hpp"
#include "cli/table/describe.hpp"
#include "format/input/input.hpp"
#include "format/output_names.hpp"
#include "mr/read_all.hpp"
#include "table/client/write_stream.hpp"
#include "table/job/active_job.hpp"
#include "table/model/cell_json.hpp"
#include "table/mount.hpp"

namespace mr::detail {
namespace {

void require_no_stop() {
  if (stop_request() != StopRequest::no) throw Error(Status::stopped, "stopped on a signal");
}

void print_now(std::string_view text) {
  require_no_stop();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw IoError("write", "the standard output", errno);
}

// A failure leaves no row half printed, unless that row is very large.
class CellPrinter {
 public:
  void add(const Cell& cell) {
    const bool starts_row = cell.row != row_;
    if (starts_row) row_ = cell.row;
    if (text_.size() >= (starts_row ? 256 * KiB : 32 * MiB)) flush();
    tables::append_json(text_, cell);
  }
  void flush() {
    print_now(text_);
    text_.clear();
  }

 private:
  std::string row_;
  std::string text_;
};

void print_cells(const TableCommand& command, const Options& options) {
  const Table table = Database::open(options.db, options.role).table(command.table);
  CellPrinter printer;
  // A scan, since a row may be larger than memory.
  const auto print = [&](const RowRange& range) {
    for (const Cell& cell : table.scan(range, command.filter, command.limit)) printer.add(cell);
  };
  for (const std::string& row : command.words) print(RowRange::of_row(row));
  const auto range =
      tables::intersection(command.range, RowRange::with_prefix(command.prefix.value_or("")));
  if (command.verb == "scan" && range) print(*range);
  printer.flush();
}

void check_files(const TableCommand& command, const Options& options, const Session& session) {
  if (command.accept_loss && session.rank() != 0) return;
  if (command.accept_loss && !(options.role + command.table).empty())
    refuse("--accept-loss is for the whole database and its owner; leave out the table and --as");
  const auto directory = tables::Directory::open(options.db);
  tables::CheckResult result;
  if (command.accept_loss) {
    result = tables::drop_damaged(directory, options.worker_timeout);
  } else {
    tables::Catalog catalog = tables::Manifest::read(directory.metadata);
    if (!command.table.empty()) {
      catalog.tables = {{command.table, catalog.schema(command.table)}};
      std::erase_if(catalog.tablets,
                    [&](const auto& tablet) { return tablet.first.first != command.table; });
    }
    result = tables::check_database(directory, catalog, session.rank(), session.size());
  }
  for (const std::string& problem : result.problems)
    print_lines(session.name,
                (command.accept_loss ? "given up: " : "") +
                    problem.substr(0, command.accept_loss ? problem.find("; restore") : SIZE_MAX));
  if (!command.accept_loss && !result.problems.empty())
    throw Error(Status::failed, "the database is damaged");
  if (!options.quiet && session.size() == 1) {
    print_lines(session.name,
                fmt::format("checked {} in {} and the logs", format_bytes(result.bytes),
                            counted(static_cast<std::int64_t>(result.sstables), "SSTable")));
  }
}

void read_files(const TableCommand& command, const Options& options) {
  if (command.verb == "get" || command.verb == "scan") return print_cells(command, options);
  if (command.verb == "ls") {
    for (const std::string& name : Database::open(options.db).tables()) print_now(name + '\n');
    return;
  }
  const auto use = tables::describe_table(tables::Directory::open(options.db), command.table);
  print_now(command.json ? to_json(use) : to_text(use));
}

// The files are read twice, so that one with a mistake changes nothing. It counts as a job, so that
// if it is killed and run again, each mutation is still made once.
void apply_files(const TableCommand& command, const Options& options) {
  const auto client = ProcessWide<tables::Client>::get();
  const auto schema = client->schema(command.table, true);
  using Lines = tables::TableLines<std::optional<RowMutation>>;
  const Lines lines([&](const Lines::Record& mutation) {
    if (mutation) tables::check_changes(*schema, options.role, mutation->encoded_changes());
  });
  RunningChecksum contents;
  contents.add(command.table);
  try {
    mr::read_all(lines, command.words, [&](const Lines::Record& mutation) {
      require_no_stop();
      if (mutation) contents.add(to_bytes(std::tie(mutation->row(), mutation->encoded_changes())));
    });
  } catch (...) {
    throw current_error(Status::refused);
  }

  const auto directory = tables::Directory::open(options.db);
  const tables::ActiveJob job{
      directory, join(directory.metadata, fmt::format("applying-{:016x}", contents.value()))};
  const bool afresh = !exists(join(job.key, checkpoint_name));
  tables::WriteStream stream(client, command.table,
                             {{job.administer(tables::of_master::BeginJob{afresh}).number}});
  make_directories(join(job.key, checkpoint_name));
  sync_directory(job.key);
  sync_directory(directory.metadata);
  if (!afresh && !options.quiet)
    print_lines("table apply",
                "carrying on with these files; what an earlier run made is not made again");
  try {
    mr::read_all(lines, command.words, [&](const Lines::Record& mutation) {
      require_no_stop();
      if (mutation) stream.add(mutation->row(), mutation->encoded_changes());
    });
    stream.flush();
  } catch (...) {
    const Error error = current_error();
    throw Error(
        error.status() == Status::stopped ? Status::stopped : Status::failed,
        std::string(error.what()) +
            "\nSome of the mutations may have been made. The same command makes only the others, "
            "unless the files are changed.");
  }
  remove_tree(job.key);
  job.administer(tables::of_master::EndJob{});
}

RowMutation deletion(const TableCommand& command) {
  RowMutation mutation(command.words[0]);
  const std::string what = command.words.size() > 1 ? command.words[1] : "";
  if (what.find(':') != std::string::npos)
    return mutation.delete_column(what, command.filter.from, command.filter.until);
  if (command.filter.from != 0 || command.filter.until != end_of_time)
    refuse("--from and --until are for one column; name it as family:qualifier");
  return command.words.size() > 1 ? mutation.delete_family(what) : mutation.delete_row();
}

void change_database(const TableCommand& command, const Options& options) {
  const Database database = Database::current();
  const std::string& verb = command.verb;
  const std::string& name = command.table;
  const auto& words = command.words;
  if (verb == "create") {
    TableOptions layout;
    if (command.tablet_size != 0) layout.tablet_size = command.tablet_size;
    if (!command.splits.empty()) layout.splits = read_path_list(command.splits);
    database.create(name, command.families, layout);
  }
  if (verb == "alter")
    database.alter(name, {command.families, command.dropped, command.tablet_size});
  if (verb == "drop") database.drop(name);
  if (verb == "grant")
    (database.*(command.revoke ? &Database::revoke : &Database::grant))(
        name, words[0], {command.read, command.write});
  if (verb == "compact") database.compact(name);
  if (verb == "put") database.table(name).put(words[0], words[1], words[2], command.time);
  if (verb == "delete") database.table(name).apply(deletion(command));
  if (verb == "apply") apply_files(command, options);
}

}  // namespace

Status run_table(const TableCommand& command, const Options& options, Session& session) {
  using Use = tables::Mount::Use;
  const std::string& verb = command.verb;
  const bool only_reads =
      verb == "get" || verb == "scan" || verb == "ls" || verb == "describe" || verb == "check";
  session.name = "table " + verb;
  try {
    tables::run_on_ranks(
        session, options,
        only_reads ? std::nullopt : std::optional(verb == "create" ? Use::create : Use::alone),
        [&] {
          if (verb == "check") return check_files(command, options, session);
          if (session.rank() == 0)
            only_reads ? read_files(command, options) : change_database(command, options);
        });
    return Status::done;
  } catch (...) {
    if (session.speaks()) print_lines(session.name, current_exception_message());
    return current_error().status();
  }
}

}  // namespace mr::detail
