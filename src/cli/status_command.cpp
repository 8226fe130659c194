#include "cli/status_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "base/errors.hpp"
#include "base/fs/file.hpp"
#include "base/fs/lease.hpp"
#include "base/text.hpp"
#include "cli/parsing.hpp"
#include "cli/waiting_job.hpp"
#include "format/output_names.hpp"
#include "output/status_writer.hpp"
#include "status/page.hpp"
#include "status/server.hpp"

namespace mr::detail {
namespace {

Snapshot finished_job(const std::string& output) {
  const std::string path = join(output, report_name);
  const auto report = report_from_json(read_file_if_there(path));
  if (!report) refuse(quote(output) + " has no report of ours");
  Snapshot snapshot = snapshot_of_finished(*report);
  snapshot.updated = status_of(path).modified_ns / 1'000'000'000;
  return snapshot;
}

Snapshot look_at_metadata(const std::string& output) {
  const std::string checkpoint = join(output, checkpoint_name);
  // In this order, so that a job that ends meanwhile is never taken for killed.
  const bool begun = exists(checkpoint);
  const bool alive = begun && lease_is_held(checkpoint);
  const auto stored = load_snapshot(output);
  if (exists(join(output, success_name))) return finished_job(output);

  Snapshot snapshot = stored.value_or(Snapshot{});
  snapshot.report.output = output;
  if (alive && !snapshot.alive()) {
    // A launch that has yet to write, or one that is leaving.
    snapshot.state = "running";
    snapshot.report.message.clear();
  } else if (!alive && snapshot.alive()) {
    snapshot.state = "killed";
    snapshot.seconds_left.reset();
    snapshot.report.maps.running = snapshot.report.reduces.running = 0;
  }
  if (const auto waiting = alive ? std::nullopt : find_waiting_job(output, snapshot)) {
    snapshot.state = waiting->state;
    snapshot.report.message = waiting->message;
  } else if (!begun) {
    refuse("there is no job in " + quote(output));
  }
  return snapshot;
}

Snapshot look_at(const OutputCommitter& output) {
  Snapshot snapshot = look_at_metadata(output.metadata().path());
  if (snapshot.state != "done") return snapshot;
  if (const std::string loss = output.loss_of_finished(); !loss.empty()) {
    snapshot.state = "lost";
    snapshot.report.status = Status::failed;
    snapshot.report.message = loss;
  }
  return snapshot;
}

std::string page_of(const OutputCommitter& output) {
  const Snapshot snapshot = look_at(output);
  return snapshot.state == "done" ? read_file(join(output.metadata().path(), page_name))
                                  : to_page(snapshot);
}

}  // namespace

void run_status(const std::string& command, std::vector<std::string> arguments) {
  Options options;
  bool json = false;
  bool watch = false;
  bool serve = false;
  int port = 0;
  CLI::App app("Show how far a job has come, and whether it is alive", command);
  app.add_option("OUT", options.output, "The job's output directory")->required();
  app.add_option("--store", options.store, "If OUT is in a chunk store")->type_name("DIR");
  app.add_option("--db", options.db, "If OUT is table:NAME ($MRAPP_DB)")->type_name("DIR");
  auto* as_json = app.add_flag("--json", json, "For scripts");
  auto* watching =
      app.add_flag("--watch", watch, "Again every two seconds, until the job has ended");
  auto* serving = app.add_flag("--serve", serve, "Serve the dashboard on loopback, behind a token")
                      ->excludes(as_json, watching);
  app.add_option("--port", port, "For --serve (any that is free)")
      ->check(CLI::Range(1, 65535).description(""))
      ->needs(serving);
  parse(app, std::move(arguments));

  take_default_database(options);
  const auto output = make_committer(options);
  Snapshot snapshot = look_at(*output);
  if (serve) return serve_page(port, [&] { return page_of(*output); });
  for (const bool redraw = watch && !json && isatty(STDOUT_FILENO) != 0;;
       snapshot = look_at(*output)) {
    fmt::print("{}{}", redraw ? "\x1b[H\x1b[J" : "",
               json ? to_status_json(snapshot) : to_status_text(snapshot));
    if (!watch || !snapshot.goes_on()) return;
    if (!json) fmt::print("\n");
    std::fflush(stdout);
    std::this_thread::sleep_for(
        std::chrono::seconds(snapshot.alive() ? 2 : 10));  // that asks Slurm
  }
}

}  // namespace mr::detail
