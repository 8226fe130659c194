#include "output/status_writer.hpp"

#include <algorithm>
#include <ctime>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/host/machine.hpp"
#include "format/output_names.hpp"
#include "job/launcher_protocol.hpp"
#include "status/page.hpp"

namespace mr::detail {
namespace {

std::string cause_of_end(const Snapshot& last) {
  const std::string& message = last.report.message;
  const auto lost = last.dead_workers();
  std::string cause =
      last.alive()
          ? "killed in the " + last.phase + " phase"
          : message.substr(0, std::min(message.find('\n'), message.find("; run the same")));
  if (!lost.empty())
    cause += ", after the loss of " + lost[0] + (lost.size() > 1 ? " and others" : "");
  if (!last.slurm_job.empty()) cause += " (Slurm job " + last.slurm_job + ')';
  return cause.substr(0, 400);
}

}  // namespace

std::optional<Snapshot> load_snapshot(const std::string& output) {
  return from_stored_json(read_file_if_there(join(join(output, checkpoint_name), status_name)));
}

double StatusWriter::now() const { return steady_seconds() - origin_; }

void StatusWriter::open(const OutputCommitter& output, const std::string& job,
                        const std::string& command, bool resumed) {
  output_ = output.metadata().path();
  staging_ = output.metadata().launch_directory();
  if (const auto earlier = resumed ? load_snapshot(output_) : std::nullopt) {
    snapshot_.history = earlier->history;
    origin_ -= earlier->seconds;
    history().add_restart(earlier->seconds, cause_of_end(*earlier));
    snapshot_.command = earlier->command;
  }
  // That of `resume` says less than the first.
  if (snapshot_.command.empty() || command.find(" resume ") == std::string::npos)
    snapshot_.command = command;
  snapshot_.slurm_job = environment("SLURM_JOB_ID").value_or("");
  snapshot_.report.job = job;
  snapshot_.report.output = output.name();
  snapshot_.report.launch = launch_label();
  stamp();
  write(snapshot_, ++writes_);
  next_write_ = snapshot_.seconds + shortest_interval;
}

void StatusWriter::stamp() {
  snapshot_.seconds = now();
  snapshot_.updated = std::time(nullptr);
  history().sample(snapshot_.seconds);
}

void StatusWriter::begin_stage(std::string stage, const JobReport& before) {
  snapshot_.stage = std::move(stage);
  note_stages(snapshot_, before);
  earlier_stages_.maps = before.maps;
  earlier_stages_.reduces = before.reduces;
}

void StatusWriter::refresh(const std::function<void(Snapshot&)>& describe) {
  stamp();
  if (snapshot_.seconds < next_write_ || !writer_.idle()) return;
  Snapshot current = snapshot_;
  describe(current);
  // Each worker adds to the work of writing it.
  const double least =
      std::max(shortest_interval, static_cast<double>(current.report.workers.size()) / 4000);
  next_write_ = snapshot_.seconds + std::max(least, std::min(snapshot_.seconds / 30, 5.0));
  abridge(current.report);
  current.report.maps += earlier_stages_.maps;
  current.report.reduces += earlier_stages_.reduces;
  writer_.run([this, current = std::move(current), number = ++writes_] { write(current, number); });
}

void StatusWriter::freeze() {
  stamp();
  frozen_ = snapshot_;
}

void StatusWriter::close(JobReport& report) {
  Snapshot last = frozen_;
  report.launch = last.report.launch;
  report.seconds_in_all = last.seconds;
  last.report = report;
  note_stages(last, report);
  abridge(last.report);
  last.state = name_of(report.status);
  last.phase = "end";
  if (report.status == Status::done) last.stage.clear();
  write(last, ++writes_);
}

// Out of the launch's own directory, so that one that has been taken over changes nothing.
void StatusWriter::write(const Snapshot& snapshot, std::uint64_t number) {
  const std::lock_guard lock(writing_);
  if (number < written_) return;
  written_ = number;
  const auto replace = [&](const std::string& path, const std::string& bytes, bool synced) {
    try {
      File file = File::create(join(staging_, "shown"));
      file.write(bytes);
      if (synced) file.sync();
      file.close();
      rename_path(file.path(), path);
    } catch (const IoError&) {
      try_remove(join(staging_, "shown"));
    }
  };
  if (snapshot.state != "done") {
    // Synced, since its label keeps a relaunch with --overwrite from starting again.
    replace(join(join(output_, checkpoint_name), status_name), to_stored_json(snapshot), true);
  }
  replace(join(output_, page_name), to_page(snapshot), false);
}

}  // namespace mr::detail
