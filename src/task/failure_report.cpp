#include "task/failure_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "format/codec/file_contents.hpp"
#include "format/write/file_sink.hpp"

namespace mr::detail {
namespace {

constexpr std::size_t longest_key_shown = 200;
constexpr std::size_t longest_cause = 8000;

std::string shorten(std::string text, std::size_t limit) {
  if (text.size() > limit) text.replace(limit, std::string::npos, "...");
  return text;
}

std::string key_text(const JobSpec& job, std::string_view key, bool whole) {
  StringSink text;
  try {
    whole ? job.print_key(key, text) : text.write(key);
  } catch (...) {
    text.write(key);
  }
  return escape_controls(shorten(text.take(), longest_key_shown));
}

struct Incident {
  Step stage;
  std::optional<std::string> key;
  std::string what;
  std::string detail;
};

TaskFailure blame(const TaskEnvironment& environment, const TaskOrder& order, const Probe& probe,
                  const Incident& incident) {
  TaskFailure failure{order.attempt};
  const std::string detail =
      incident.detail.empty() ? "" : ": " + shorten(incident.detail, longest_cause);
  // The probe still names the last file that this worker mapped.
  const std::uint32_t file = incident.stage == Step::map ? probe.file.load() : 0;
  BadRecord record{order.task, file, probe.position, incident.key.value_or(""),
                   escape_controls(incident.what + detail.substr(0, detail.find('\n')))};
  std::string place = incident.key ? fmt::format(" on the key '{}'", record.key) : "";
  if (incident.stage == Step::map) {
    const auto piece =
        std::find_if(order.pieces.begin(), order.pieces.end(),
                     [&](const auto& each) { return each.piece.file == record.file; });
    const char* const group = group_of_records(environment, order);
    const std::string where = place_of_record(probe, piece->input.path);
    place = group != nullptr ? fmt::format(" on the {} of records at {}", group, where)
                             : " on the record at " + where;
    // A task and its backup may fail on one group, which is no reason to skip its first record.
    if (group != nullptr) record.position = ~std::uint64_t{order.attempt};
    // The report's file and offset are those of the archive.
    if (probe.member[0] != '\0') record.cause += " (at " + where + ')';
  }
  if (incident.stage == Step::map || (incident.stage == Step::reduce && incident.key)) {
    failure.culprit = record;
    failure.skips_given = order.skip.size();
  }
  constexpr std::array subjects{"the task",        "setup",  "map",     "the combiner",
                                "the partitioner", "reduce", "teardown"};
  failure.message = fmt::format("{} {}{}{}", subjects.at(static_cast<std::size_t>(incident.stage)),
                                incident.what, place, detail);
  return failure;
}

}  // namespace

TaskFailure failure_from_exception(const TaskEnvironment& environment, const TaskOrder& order,
                                   const Probe& probe) {
  const auto thrown = [&](Step stage, std::string_view key, const std::string& cause) {
    Incident incident{stage, {}, "threw", cause};
    if (stage == Step::combine || stage == Step::partition || stage == Step::reduce) {
      incident.key = key_text(environment.job, key, true);
    }
    return blame(environment, order, probe, incident);
  };
  try {
    throw;
  } catch (const Cancelled&) {
    return {order.attempt, Cause::cancelled};
  } catch (const UserFailure& failure) {
    return thrown(failure.stage, failure.key, failure.cause);
  } catch (const KeyFailure& failure) {
    return thrown(failure.stage, failure.key, failure.what());
  } catch (const LostData& loss) {
    return {order.attempt, Cause::input_lost, loss.what(), false, {}, loss.origin};
  } catch (const IoError& error) {
    const bool scratch = error.path().starts_with(environment.space.scratch);
    return {order.attempt, scratch ? Cause::scratch : Cause::task, error.what()};
  } catch (const Fatal& error) {
    return {order.attempt, Cause::task, error.what(), true};
  } catch (...) {
    return {order.attempt, Cause::task, current_exception_message()};
  }
}

TaskFailure failure_from_crash(const TaskEnvironment& environment, const TaskOrder& order,
                               const TaskWatch& watch, const std::string& what) {
  Incident incident{watch.probe.stage, {}, what};
  if (watch.crash != 0 && (incident.stage == Step::combine || incident.stage == Step::partition ||
                           incident.stage == Step::reduce)) {
    const std::size_t held = std::min<std::size_t>(watch.key_size, watch.key.size());
    incident.key = key_text(environment.job, {watch.key.data(), held}, held == watch.key_size);
  }
  return blame(environment, order, watch.probe, incident);
}

std::string task_name(TaskId task, std::uint32_t maps) {
  return task < maps ? fmt::format("map task {}", task)
                     : fmt::format("reduce task {}", task - maps);
}

}  // namespace mr::detail
