#include "status/page.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "status/charts.hpp"
#include "status/html.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t most_counters_shown = 200;
constexpr std::size_t most_dead_shown = 20;

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width"><meta name="referrer" content="no-referrer">
<style>
:root{color-scheme:light dark;--ink:#1c2430;--dim:#5d6877;--line:#dde2e9;--paper:#fff}
@media(prefers-color-scheme:dark){:root{--ink:#e4e8ee;--dim:#9aa5b4;--line:#343c48;--paper:#161a20}}
body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:1040px;
margin:24px auto;padding:0 20px;overflow-wrap:anywhere}
h1{font-size:24px;margin:0}h2{font-size:16px;margin:22px 0 4px}p{margin:4px 0}
small,th,.key{color:var(--dim);font-size:13px;font-weight:400}
#state{font-size:14px;color:#fff;background:var(--c,#5d6877);border-radius:4px;padding:2px 9px;
vertical-align:middle}
.map,.input,.running{--c:#2f78c4}.reduce,.output,.done{--c:#23906f}.cancelled{--c:#a9b1bc}
.backup,.shuffle,.stopped{--c:#d98a06}.failed,.killed{--c:#d43d3d}.death{--c:var(--ink)}
.key{margin-left:14px;white-space:nowrap}
.key:before{content:"";display:inline-block;width:10px;height:10px;margin-right:5px;background:var(--c)}
.phases{display:flex;gap:32px;margin-top:16px}.phases>div{flex:1}
.bar{height:10px;background:var(--line);margin:3px 0}.bar div{height:100%;background:var(--c)}
svg{width:100%;display:block}text{fill:var(--dim);font-size:12px}rect{fill:var(--c)}path{fill:none}
.grid{stroke:var(--line)}.rate{stroke:var(--c);stroke-width:2}
.restart{stroke:var(--ink);stroke-dasharray:4 3}
table{border-collapse:collapse}th{text-align:left}
td,th{padding:2px 24px 2px 0;border-bottom:1px solid var(--line);vertical-align:top}
#counters td+td{text-align:right;font-variant-numeric:tabular-nums;padding-right:0}
pre{font-size:13px;white-space:pre-wrap;margin:4px 0 12px;padding:4px 12px;border-left:3px solid #d43d3d;
max-height:22em;overflow:auto}
</style>)";

std::string heading(std::string_view title, std::initializer_list<const char*> keys = {}) {
  std::string html = fmt::format("<h2>{}", title);
  for (const char* key : keys) html += fmt::format(R"( <span class="key {0}">{0}</span>)", key);
  return html + "</h2>";
}

std::string progress_of(const char* phase, const TaskTally& tally) {
  if (tally.total == 0) return {};
  return fmt::format(
      R"(<div class="{0}" id="{0}"><b>{0}</b> {1} of {2}<div class="bar"><div style="width:{3}%">)"
      "</div></div><small>{4} running · {5} failed · {6} backups · {7} reused</small></div>",
      phase, fmt::group_digits(tally.done), fmt::group_digits(tally.total),
      100 * tally.done / tally.total, tally.running, tally.failed, tally.backups, tally.reused);
}

std::string summary_of(const Snapshot& snapshot) {
  const JobReport& report = snapshot.report;
  std::vector<std::string> facts;
  if (!snapshot.stage.empty()) facts.push_back(snapshot.stage);
  if (!snapshot.slurm_job.empty()) facts.push_back("Slurm job " + snapshot.slurm_job);
  if (snapshot.alive()) facts.push_back(snapshot.phase + " phase");
  facts.push_back(format_seconds(snapshot.seconds));
  if (snapshot.seconds_left) {
    facts.push_back("about " + format_seconds(*snapshot.seconds_left) + " left in this phase");
  }
  facts.push_back(counted(std::ssize(report.workers), "worker"));
  if (const auto& restarts = snapshot.history.restarts; !restarts.empty()) {
    facts.push_back(counted(std::ssize(restarts), "restart"));
  }
  if (const auto share = report.locality.share()) facts.push_back(locality_text(*share));
  facts.push_back(fmt::format("as of {:%F %T} UTC", fmt::gmtime(snapshot.updated)));
  std::string html = fmt::format(
      R"(<h1>{0} <span id="state" class="{1}">{1}</span></h1><p><small>{2}<br>{3}</small></p>)",
      as_html(report.job),
      snapshot.goes_on()           ? as_html(snapshot.state)
      : snapshot.state == "killed" ? "killed"
                                   : name_of(report.status),
      as_html(report.output), as_html(fmt::to_string(fmt::join(facts, " · "))));
  if (!snapshot.command.empty())
    html += R"(<pre id="command">)" + as_html(snapshot.command) + "</pre>";
  if (!report.message.empty()) html += R"(<pre id="message">)" + as_html(report.message) + "</pre>";
  return html + R"(<div class="phases">)" + progress_of("map", report.maps) +
         progress_of("reduce", report.reduces) + "</div>";
}

std::string dead_workers_of(const Snapshot& snapshot) {
  auto names = snapshot.dead_workers();
  const auto count = std::ssize(names);
  if (count == 0) return {};
  if (names.size() > most_dead_shown) {
    names.resize(most_dead_shown);
    names.emplace_back("…");
  }
  return fmt::format(R"(<p id="dead"><b>{} lost:</b> {}</p>)", counted(count, "worker"),
                     as_html(fmt::to_string(fmt::join(names, ", "))));
}

std::string partitions_of(const Partitions& partitions) {
  if (partitions.known == 0) return {};
  const double skew = partitions.skew();
  const Partitions::Bar largest = partitions.largest();
  std::string verdict = fmt::format("{}, {} on average.", counted(partitions.known, "partition"),
                                    format_bytes(partitions.bytes / partitions.known));
  if (skew > 2) {
    verdict += fmt::format(
        " <b>Skewed: partition {} holds {}, {:.1f}× the mean.</b> A combiner or a finer key would "
        "spread it.",
        largest.partition, format_bytes(largest.bytes), skew);
  } else if (skew > 0) {
    verdict += fmt::format(" The largest is {:.2f}× the mean.", skew);
  }
  return heading("Partitions") + R"(<p id="skew">)" + verdict + "</p>" +
         partitions_chart(partitions);
}

std::string stages_of(const Snapshot& snapshot) {
  if (snapshot.stages.empty()) return {};
  std::string html = heading("Stages") + R"(<table id="stages">)";
  std::size_t number = snapshot.stages_done - snapshot.stages.size();
  for (const auto& [name, seconds] : snapshot.stages) {
    html += fmt::format("<tr><td>{}<td>{}<td>{}", ++number, as_html(name),
                        seconds < 0 ? "in an earlier launch" : format_seconds(seconds));
  }
  return html + "</table>";
}

std::string restarts_of(const History& history) {
  if (history.restarts.empty()) return {};
  std::string html = heading("Restarts") + R"(<table id="restarts">)";
  for (std::size_t i = 0; i < history.restarts.size(); ++i) {
    html += fmt::format("<tr><td>{}<td>{}", format_seconds(history.restarts[i]),
                        as_html(history.restart_causes[i]));
  }
  return html + "</table>";
}

// Each message is given once, under all the attempts that ended with it.
std::string failures_of(const History& history, const std::string& final_message) {
  const auto& failures = history.failures;
  if (failures.empty()) return {};
  std::string html = heading(fmt::format("Failed attempts <small>the last {} of {}</small>",
                                         failures.size(), history.failure_count));
  for (const FailedAttempt& first : failures) {
    if (&*std::ranges::find(failures, first.message, &FailedAttempt::message) != &first) continue;
    for (const FailedAttempt& failure : failures) {
      if (failure.message != first.message) continue;
      html += fmt::format("<p>{} <small>{}, at {}</small></p>", as_html(failure.task),
                          as_html(failure.worker), format_seconds(failure.time));
    }
    html += R"(<pre class="failure">)" +
            (final_message.find(first.message) != std::string::npos ? "as at the top"
                                                                    : as_html(first.message)) +
            "</pre>";
  }
  return html;
}

std::string skipped_of(const JobReport& report) {
  if (report.skipped.empty()) return {};
  std::string html = heading("Skipped records <small>_report.json lists them all</small>") +
                     R"(<table id="skipped"><tr><th>Task<th>Record<th>Cause)";
  for (const SkippedRecord& record : report.skipped) {
    const std::string place = record.file.empty()
                                  ? "key " + record.key
                                  : fmt::format("offset {} of {}", record.offset, record.file);
    html += fmt::format("<tr><td>{}<td>{}<td>{}", as_html(record.task), as_html(place),
                        as_html(record.cause.substr(0, 500)));
  }
  return html + "</table>";
}

std::string counters_of(const Counters& counters) {
  std::string html = heading("Counters") + R"(<table id="counters">)";
  std::size_t own = 0;
  for (const auto& [name, value] : counters) {
    if (!name.starts_with("mr.") && ++own > most_counters_shown) continue;
    html += fmt::format("<tr><td>{}<td>{}", as_html(name), format_count(value));
  }
  html += "</table>";
  if (own <= most_counters_shown) return html;
  return html + fmt::format("<p><small>mrapp status lists {} more.</small></p>",
                            own - most_counters_shown);
}

}  // namespace

std::string to_page(const Snapshot& snapshot) {
  const History& history = snapshot.history;
  std::string html(head);
  if (snapshot.goes_on()) html += R"(<meta http-equiv="refresh" content="3">)";
  html += fmt::format("<title>{}: {}</title></head><body>", as_html(snapshot.report.job),
                      as_html(snapshot.state));
  html +=
      summary_of(snapshot) + dead_workers_of(snapshot) + stages_of(snapshot) + restarts_of(history);
  html += heading("Rates", {"input", "shuffle", "output"}) + rates_chart(history, snapshot.seconds);
  html += heading("Tasks", {"map", "reduce", "backup", "cancelled", "failed", "death"}) +
          timeline_chart(history, snapshot.seconds);
  html += partitions_of(history.partitions) + failures_of(history, snapshot.report.message) +
          skipped_of(snapshot.report);
  return html + counters_of(snapshot.report.counters) + "</body></html>\n";
}

}  // namespace mr::detail
