#include "launcher/job_monitor.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "launcher/subprocess.hpp"

namespace mrapp {

std::optional<NamedOutput> ask_for_output(const Words& job, Words variables) {
  variables.emplace_back("MRAPP_PRINT_OUTPUT=1");
  Subprocess program(job, {.errors = Stream::inherited, .variables = variables});
  if (program.wait() != 0) return std::nullopt;
  Words fields;
  std::istringstream printed(program.output() + '\0');
  for (std::string field; std::getline(printed, field, '\0');) fields.push_back(field);
  return fields.size() < 4 ? NamedOutput{}
                           : NamedOutput{fields.end()[-3], !fields.end()[-2].empty()};
}

JobMonitor::JobMonitor(std::string mrapp, const Words& job, std::string out)
    : mrapp_(std::move(mrapp)), out_(std::move(out)) {
  if (std::ranges::any_of(job,
                          [](auto& word) { return word == "fs" || word.starts_with("store:/"); }))
    store_ = variable("MRAPP_STORE");
  for (std::size_t i = 1; i < job.size(); ++i) {
    if (job[i - 1] == "--store") store_ = job[i];
    if (job[i].starts_with("--store=")) store_ = job[i].substr(job[i].find('=') + 1);
  }
}

JobMonitor::~JobMonitor() { unlink(events_path_.c_str()); }

JobStatus JobMonitor::status() const {
  if (out_.empty()) return {};
  try {
    const auto json = nlohmann::json::parse(Subprocess({mrapp_, "status", "--json", "--", out_},
                                                       {.variables = {"MRAPP_ASKED_BY_LAUNCHER=1"}})
                                                .output());
    JobStatus status{.state = json.at("state"),
                     .label = json.at("launch"),
                     .lost_workers = !json.at("dead_workers").empty()};
    for (const char* kind : {"map_tasks", "reduce_tasks"}) {
      status.ran_tasks |= json.at(kind).at("run") > 0;
      status.tasks_done += json.at(kind).at("done").get<std::uint64_t>();
    }
    return status;
  } catch (const nlohmann::json::exception&) {
    return {};  // there is no job yet
  }
}

bool JobMonitor::store_in_use() const {
  return !store_.empty() && Subprocess({mrapp_, "fs", "idle", "--store=" + store_}).wait() == 1;
}

void JobMonitor::follow_new_ranks() {
  unlink(events_path_.c_str());
  events_path_ =
      (variable("TMPDIR").empty() ? "/tmp" : variable("TMPDIR")) + "/mrapp-launch.XXXXXX";
  if (close(mkstemp(events_path_.data())) != 0) events_path_.clear();
  setenv("MRAPP_LAUNCH_EVENTS", events_path_.c_str(), 1);
}

RankEvents JobMonitor::events() const {
  std::ostringstream lines;
  lines << std::ifstream(events_path_).rdbuf();
  return RankEvents::parse(lines.str());
}

}  // namespace mrapp
