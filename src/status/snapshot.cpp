#include "status/snapshot.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "base/text.hpp"

namespace mr::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timeline::Span, kind, lane, start, end, task, attempts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timeline, spans, workers, workers_per_lane, gap)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Traffic, time, input, shuffle, output)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Partitions::Bar, partition, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Partitions, job, total, known, bytes, bars)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FailedAttempt, time, task, worker, message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(History, timeline, partitions, traffic, samples, restarts,
                                   failure_count, failures)

namespace {

using Json = nlohmann::ordered_json;

constexpr const char* status_version_key = "mrapp_status_version";
constexpr double rate_window = 10;
constexpr std::size_t most_skipped_shown = 50;

Json with_running(const TaskTally& tally) {
  Json json = json_of(tally);
  json["running"] = tally.running;
  return json;
}

std::string text_of(const TaskTally& tally) {
  return fmt::format("{} of {} done, {} running, {} failed", fmt::group_digits(tally.done),
                     fmt::group_digits(tally.total), tally.running, tally.failed);
}

}  // namespace

Traffic Snapshot::rates() const {
  const double since = alive() ? std::max(0.0, seconds - rate_window) : 0;
  const Traffic before = since > 0 ? history.traffic_at(since) : Traffic{};
  const auto rate = [&](std::uint64_t Traffic::*field) {
    return static_cast<std::uint64_t>(static_cast<double>(history.traffic.*field - before.*field) /
                                      std::max(seconds - since, 1e-3));
  };
  return {seconds, rate(&Traffic::input), rate(&Traffic::shuffle), rate(&Traffic::output)};
}

std::vector<std::string> Snapshot::dead_workers() const {
  std::vector<std::string> names;
  for (std::size_t worker = 0; worker < report.workers.size(); ++worker) {
    const WorkerTally& tally = report.workers[worker];
    if (tally.lost) names.push_back(worker_name(worker, tally.node));
  }
  return names;
}

void note_stages(Snapshot& snapshot, const JobReport& pipeline) {
  constexpr std::size_t most_shown = 50;
  snapshot.stages_done = pipeline.stages.size();
  snapshot.stages.clear();
  for (const StageTally& stage :
       std::span(pipeline.stages).last(std::min(snapshot.stages_done, most_shown)))
    snapshot.stages.emplace_back(stage.name, stage.replayed ? -1 : stage.seconds);
}

void abridge(JobReport& report) {
  report.files.clear();
  report.stages.clear();
  if (report.skipped.size() > most_skipped_shown) report.skipped.resize(most_skipped_shown);
}

std::string to_stored_json(const Snapshot& snapshot) {
  const nlohmann::json json{
      {status_version_key, 1},
      {"report", nlohmann::json(json_of(snapshot.report))},
      {"running", {snapshot.report.maps.running, snapshot.report.reduces.running}},
      {"state", snapshot.state},
      {"phase", snapshot.phase},
      {"stage", snapshot.stage},
      {"updated", snapshot.updated},
      {"seconds", snapshot.seconds},
      {"seconds_left", snapshot.seconds_left.value_or(-1)},
      {"history", snapshot.history},
      {"restart_causes", snapshot.history.restart_causes},
      {"command", snapshot.command},
      {"slurm_job", snapshot.slurm_job},
      {"stages", snapshot.stages},
      {"stages_done", snapshot.stages_done}};
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::optional<Snapshot> from_stored_json(const std::string& json) {
  try {
    const auto stored = nlohmann::json::parse(json);
    if (stored.at(status_version_key) != 1) return std::nullopt;
    const auto report = report_of(Json(stored.at("report")));
    if (!report) return std::nullopt;
    Snapshot snapshot{*report,
                      stored.at("state"),
                      stored.at("phase"),
                      stored.at("stage"),
                      stored.at("updated"),
                      stored.at("seconds")};
    stored.at("running").at(0).get_to(snapshot.report.maps.running);
    stored.at("running").at(1).get_to(snapshot.report.reduces.running);
    if (const double left = stored.at("seconds_left"); left >= 0) snapshot.seconds_left = left;
    stored.at("history").get_to(snapshot.history);
    // An earlier release wrote none of these.
    const auto take = [&](const char* name, auto& field) { field = stored.value(name, field); };
    take("restart_causes", snapshot.history.restart_causes);
    snapshot.history.restart_causes.resize(snapshot.history.restarts.size());
    take("command", snapshot.command);
    take("slurm_job", snapshot.slurm_job);
    take("stages", snapshot.stages);
    take("stages_done", snapshot.stages_done);
    return snapshot;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

Snapshot snapshot_of_finished(const JobReport& report) {
  Snapshot snapshot{report, "done", "end"};
  const auto counted = [&](const char* name) {
    return static_cast<std::uint64_t>(snapshot.report.counters[name]);
  };
  snapshot.seconds = report.seconds_in_all;
  snapshot.history.traffic = {snapshot.seconds, counted(counter::input_bytes), report.shuffle_bytes,
                              counted(counter::output_bytes)};
  return snapshot;
}

std::string to_status_json(const Snapshot& snapshot) {
  const JobReport& report = snapshot.report;
  const Traffic rates = snapshot.rates();
  const Json json{
      {"job", report.job},
      {"state", snapshot.state},
      {"alive", snapshot.alive()},
      {"phase", snapshot.phase},
      {"stage", snapshot.stage},
      {"message", report.message},
      {"launch", report.launch},
      {"slurm_job", snapshot.slurm_job},
      {"updated", snapshot.updated},
      {"seconds", std::round(snapshot.seconds * 10) / 10},
      {"seconds_left", snapshot.seconds_left ? Json(std::ceil(*snapshot.seconds_left)) : Json()},
      {"map_tasks", with_running(report.maps)},
      {"reduce_tasks", with_running(report.reduces)},
      {"bytes_per_second",
       {{"input", rates.input}, {"shuffle", rates.shuffle}, {"output", rates.output}}},
      {"workers", report.workers.size()},
      {"dead_workers", snapshot.dead_workers()},
      {"counters", report.counters}};
  return dump(json);
}

std::string to_status_text(const Snapshot& snapshot) {
  const JobReport& report = snapshot.report;
  std::string text;
  const auto line = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) text += fmt::format("{:<10}{}\n", name, escape_controls(value));
  };
  line("job", report.job);
  line("state", snapshot.state +
                    (snapshot.state == "killed" ? "; run the same command again to carry on" : ""));
  std::string_view label = "message";
  for (std::string_view rest = report.message; !rest.empty();
       rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1))
    line(std::exchange(label, ""), rest.substr(0, rest.find('\n')));
  line("slurm", snapshot.slurm_job);
  line("stage", snapshot.stage);
  if (snapshot.phase != "end" && snapshot.state != "queued") line("phase", snapshot.phase);
  if (report.maps.total == 0) return text;
  line("maps", text_of(report.maps));
  if (report.reduces.total > 0) line("reduces", text_of(report.reduces));
  const Traffic rates = snapshot.rates();
  line("rates", fmt::format("input {}/s, shuffle {}/s, output {}/s", format_bytes(rates.input),
                            format_bytes(rates.shuffle), format_bytes(rates.output)));
  line("time", format_seconds(snapshot.seconds) +
                   (snapshot.seconds_left ? "; about " + format_seconds(*snapshot.seconds_left) +
                                                " left in this phase"
                                          : ""));
  line("workers", std::to_string(report.workers.size()));
  line("dead", fmt::to_string(fmt::join(snapshot.dead_workers(), ", ")));
  text += "counters\n";
  for (const auto& [name, value] : report.counters) {
    text += fmt::format("  {:<28} {:>18}\n", escape_controls(name), format_count(value));
  }
  return text;
}

}  // namespace mr::detail
