#include "status/report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

using Json = nlohmann::ordered_json;
constexpr const char* version_key = "mrapp_report_version";
constexpr std::array locality_fields{std::pair("local_bytes", &LocalityTally::local_bytes),
                                     std::pair("remote_bytes", &LocalityTally::remote_bytes),
                                     std::pair("local_tasks", &LocalityTally::local_tasks),
                                     std::pair("hinted_tasks", &LocalityTally::hinted_tasks)};

Json json_of(const WorkerTally& worker) {
  return {{"node", worker.node},
          {"map_tasks", worker.map_tasks},
          {"reduce_tasks", worker.reduce_tasks},
          {"lost", worker.lost}};
}

Json json_of(const SkippedRecord& record) {
  Json json{{"task", record.task}};
  if (record.file.empty()) {
    json["key"] = record.key;
  } else {
    json["file"] = record.file;
    json["offset"] = record.offset;
  }
  json["cause"] = record.cause;
  return json;
}

Json json_of(const StageTally& stage) {
  return {{"name", stage.name},
          {"replayed", stage.replayed},
          {"seconds", stage.seconds},
          {"counters", stage.counters}};
}

TaskTally tally_of(const Json& json) {
  return {json.at("total"),  json.at("done"),    json.at("run"),
          json.at("reused"), json.at("backups"), json.at("failed")};
}

TaskTally as_replayed(const TaskTally& tally) { return {tally.total, tally.done, 0, tally.total}; }

template <class T>
Json list_of(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(json_of(item));
  return list;
}

}  // namespace

TaskTally& TaskTally::operator+=(const TaskTally& other) {
  for (const auto field : {&TaskTally::total, &TaskTally::done, &TaskTally::run, &TaskTally::reused,
                           &TaskTally::backups, &TaskTally::failed}) {
    this->*field += other.*field;
  }
  return *this;
}

std::optional<double> LocalityTally::share() const {
  const auto [local, all] = local_bytes + remote_bytes > 0
                                ? std::pair(local_bytes, local_bytes + remote_bytes)
                                : std::pair(local_tasks, hinted_tasks);
  if (all == 0) return std::nullopt;
  return static_cast<double>(local) / static_cast<double>(all);
}

std::string locality_text(double share) {
  return fmt::format("{:.1f}% of the input was read locally", std::floor(share * 1000) / 10);
}

const char* name_of(Status status) {
  return status == Status::done ? "done" : status == Status::stopped ? "stopped" : "failed";
}

std::string worker_name(std::size_t worker, const std::string& node) {
  return fmt::format("rank {}{}{}", worker + 1, node.empty() ? "" : " on ", node);
}

Json json_of(const TaskTally& tally) {
  return {{"total", tally.total},   {"done", tally.done},       {"run", tally.run},
          {"reused", tally.reused}, {"backups", tally.backups}, {"failed", tally.failed}};
}

std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_json(const JobReport& report) { return dump(json_of(report)); }

Json json_of(const JobReport& report) {
  Json json{{version_key, 1}, {"job", report.job}};
  json["state"] = name_of(report.status);
  if (!report.launch.empty()) json["launch"] = report.launch;
  if (report.status != Status::done) json["message"] = report.message;
  json["counters"] = report.counters;
  json["map_tasks"] = json_of(report.maps);
  json["reduce_tasks"] = json_of(report.reduces);
  json["shuffle_bytes"] = report.shuffle_bytes;
  if (const auto share = report.locality.share()) {
    json["locality"]["share"] = std::floor(*share * 1e4) / 1e4;
    for (const auto& [name, field] : locality_fields)
      json["locality"][name] = report.locality.*field;
  }
  json["memory"] = report.memory;
  for (const auto& [phase, seconds] : report.seconds) {
    json["seconds"][phase] = std::round(seconds * 1e4) / 1e4;
  }
  json["seconds_in_all"] = std::round(report.seconds_in_all * 1e4) / 1e4;
  json["workers"] = list_of(report.workers);
  json["skipped_records"] = list_of(report.skipped);
  if (!report.stages.empty()) json["stages"] = list_of(report.stages);
  json["files"] = report.files;
  return json;
}

std::string relabelled(const std::string& json, const std::string& launch) {
  Json report = Json::parse(json);
  report["launch"] = launch;
  return dump(report);
}

std::string to_summary(const JobReport& report) {
  const auto value = [&](const char* name) { return report.counters.at(name); };
  std::string text = fmt::format(
      "{} ({}) in, {} out, {}\noutput in {} ({})", counted(value(counter::input_records), "record"),
      format_bytes(static_cast<std::uint64_t>(value(counter::input_bytes))),
      format_count(value(counter::output_records)), format_seconds(report.seconds.at("total")),
      quote(report.output), counted(std::ssize(report.files), "file"));
  constexpr int most_shown = 6;
  int shown = 0;
  for (const auto& [name, count] : report.counters) {
    if (name.starts_with("mr.") || ++shown > most_shown + 1) continue;
    text += shown == 1 ? "\n" : ", ";
    text += shown > most_shown ? "..." : fmt::format("{} {}", name, format_count(count));
  }
  if (const auto share = report.locality.share()) text += "\n" + locality_text(*share);
  if (report.names_skipped > 0) {
    text += fmt::format("\nskipped {} in the input, for starting with . or _",
                        counted(static_cast<std::int64_t>(report.names_skipped), "name"));
  }
  if (report.counters.contains(counter::skipped_members)) {
    text += fmt::format("\nskipped {} of archives, for being hidden or a link",
                        counted(value(counter::skipped_members), "member"));
  }
  if (!report.skipped.empty()) {
    text += fmt::format("\nskipped {}; see _report.json",
                        counted(std::ssize(report.skipped), "bad record"));
  }
  return text;
}

std::optional<JobReport> report_from_json(const std::string& json) {
  return report_of(Json::parse(json, nullptr, false));
}

std::optional<JobReport> report_of(const Json& stored) {
  try {
    if (!stored.contains(version_key)) return std::nullopt;
    JobReport report{.job = stored.at("job"), .message = stored.value("message", "")};
    for (const Status status : {Status::failed, Status::stopped}) {
      if (stored.at("state") == name_of(status)) report.status = status;
    }
    stored.at("counters").get_to(report.counters);
    report.maps = tally_of(stored.at("map_tasks"));
    report.reduces = tally_of(stored.at("reduce_tasks"));
    report.shuffle_bytes = stored.at("shuffle_bytes");
    for (const auto& [name, field] : locality_fields) {
      if (stored.contains("locality")) report.locality.*field = stored.at("locality").at(name);
    }
    report.memory = stored.at("memory");
    report.seconds = stored.value("seconds", report.seconds);
    report.seconds_in_all = stored.value("seconds_in_all", 0.0);
    report.launch = stored.value("launch", "");
    for (const Json& worker : stored.at("workers")) {
      report.workers.push_back({worker.at("node"), worker.at("map_tasks"),
                                worker.at("reduce_tasks"), worker.at("lost")});
    }
    for (const Json& record : stored.at("skipped_records")) {
      report.skipped.push_back({record.at("task"), record.value("file", ""),
                                record.value("offset", std::uint64_t{0}), record.value("key", ""),
                                record.at("cause")});
    }
    stored.at("files").get_to(report.files);
    return report;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::string report_for_workers(const std::string& json, bool needed) {
  auto report = report_from_json(json);
  if (!report || (needed && report->workers.size() <= 1000)) return json;
  report->workers.clear();
  report->files.clear();
  return to_json(*report);
}

Counters add_stage(JobReport& pipeline, const std::string& name, const std::string& json,
                   bool replayed) {
  auto parsed = report_from_json(json);
  if (!parsed)
    throw Fatal("the report of the stage " + quote(name) +
                " is damaged; give --overwrite to start again");
  JobReport& stage = *parsed;
  const auto skipped_before = pipeline.counters[counter::skipped_records];
  // The input is the first stage's, and the rest the last that has it.
  for (const auto& [key, value] : stage.counters) {
    if (pipeline.stages.empty() || !key.starts_with("mr.input_")) pipeline.counters[key] = value;
  }
  pipeline.counters[counter::skipped_records] += skipped_before;
  pipeline.stages.push_back(
      {name, replayed, replayed ? 0 : stage.seconds["total"], stage.counters});
  pipeline.maps += replayed ? as_replayed(stage.maps) : stage.maps;
  pipeline.reduces += replayed ? as_replayed(stage.reduces) : stage.reduces;
  pipeline.files = stage.files;
  for (SkippedRecord& record : stage.skipped) {
    record.task.insert(0, name + ": ");
    pipeline.skipped.push_back(record);
  }
  if (replayed) return stage.counters;
  pipeline.shuffle_bytes += stage.shuffle_bytes;
  for (const auto& [key, field] : locality_fields)
    pipeline.locality.*field += stage.locality.*field;
  pipeline.memory = stage.memory;
  for (const auto& [phase, seconds] : stage.seconds) pipeline.seconds[phase] += seconds;
  pipeline.workers.resize(stage.workers.size());
  for (std::size_t i = 0; i < pipeline.workers.size(); ++i) {
    const WorkerTally& worker = stage.workers[i];
    WorkerTally& tally = pipeline.workers[i];
    if (tally.node.empty()) tally.node = worker.node;
    tally.map_tasks += worker.map_tasks;
    tally.reduce_tasks += worker.reduce_tasks;
    tally.lost |= worker.lost;
  }
  return stage.counters;
}

}  // namespace mr::detail
