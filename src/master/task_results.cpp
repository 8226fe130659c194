#include "master/task_results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "task/failure_report.hpp"
#include "task/task_context.hpp"

namespace mr::detail {
namespace {

constexpr std::array built_in_counters{counter::input_bytes,        counter::input_records,
                                       counter::map_output_records, counter::output_records,
                                       counter::output_bytes,       counter::reduce_input_keys,
                                       counter::skipped_records};

auto place_of(const BadRecord& record) { return std::pair(record.file, record.position); }

}  // namespace

TaskResults::TaskResults(const JobRecord& job, JobState state, std::set<TaskId> lacking_files,
                         const std::string& output)
    : job_(job),
      output_(join(output, "")),
      finished_(std::move(state.finished)),
      lacking_files_(std::move(lacking_files)),
      places_(std::move(state.places)),
      on_scratch_(job.reduces == 0 ? 0 : job.maps),
      saved_(on_scratch_.size()),
      digests_(std::move(state.digests.maps)) {
  std::uint64_t start = 0;
  for (const InputFile& input : job.inputs) {
    file_starts_.push_back(std::exchange(start, start + input.extent()));
  }
  finished_.resize(job.maps + job.reduces);
  digests_.resize(job.maps);
  for (TaskId task = 0; task < finished_.size(); ++task) {
    // Format 1 has no checksums of the input.
    if (task < job.maps && finished_[task] != 0)
      digests_[task].checksum = std::max(digests_[task].checksum, MapDigest::unknown);
    if (finished_[task] == counted_only) lacking_files_.insert(task);
  }
  for (std::uint32_t id = 0; id < places_.size(); ++id) {
    place_ids_[{places_[id].node, places_[id].path}] = id;
  }
  for (const OutputCopy& copy : state.saved) set_copies(copy.task, {}, copy);
  for (const OutputCopy& copy : state.on_scratch) set_copies(copy.task, copy, saved_[copy.task]);
  for (const char* name : built_in_counters) counters_[name] = 0;
  for (const Counter& counter : state.counters) counters_[counter.name] = counter.value;
  for (const OutputFile& file : state.files) files_[file.name] = file;
  for (BadRecord& record : state.skipped) {
    // Format 1 may list a key several times, under the numbers of different files.
    if (record.task >= job.maps) record.file = 0;
    auto& skips = skips_[record.task];
    if (std::ranges::count(skips, place_of(record), place_of) != 0) continue;
    skips.push_back(std::move(record));
    ++skip_count_;
  }
}

std::vector<EarlierResult> TaskResults::earlier_results(
    const std::function<NodeId(const std::string&)>& node_of) const {
  std::vector<EarlierResult> earlier_results(finished_.size());
  for (TaskId task = 0; task < earlier_results.size(); ++task) {
    if (task >= on_scratch_.size()) {
      if (finished_[task] != 0 && !lacking_files_.contains(task))
        earlier_results[task] = {EarlierResult::Kind::done};
    } else if (saved_[task].size > 0) {
      earlier_results[task] = {EarlierResult::Kind::output};
    } else if (on_scratch_[task].size > 0) {
      earlier_results[task] = {EarlierResult::Kind::output,
                               node_of(places_[on_scratch_[task].place].node)};
    }
  }
  return earlier_results;
}

TaskOrder TaskResults::order(const Assignment& assignment, bool adoption) const {
  const TaskId task = assignment.task;
  TaskOrder order{.attempt = assignment.attempt,
                  .task = task,
                  .failed_before = failed_.contains(task),
                  .is_rerun = finished_[task] != 0};
  if (adoption) {
    order.adopt = {to_location(on_scratch_[task]), to_location(saved_[task])};
    return order;
  }
  for (auto piece = std::ranges::lower_bound(job_.pieces, task, {}, &Piece::task);
       piece != job_.pieces.end() && piece->task == task; ++piece) {
    order.pieces.push_back({job_.inputs[piece->file], *piece, file_starts_[piece->file]});
  }
  if (has_skips(task)) order.skip = skips_.at(task);
  std::sort(order.skip.begin(), order.skip.end(),
            [](const auto& left, const auto& right) { return place_of(left) < place_of(right); });
  return order;
}

SiteOutputs TaskResults::site_outputs(std::uint32_t site, const std::vector<Origin>& maps) const {
  SiteOutputs listed{site};
  std::map<std::pair<std::uint32_t, AttemptId>, std::uint32_t> files;
  for (const auto& [map, attempt] : maps) {
    const OutputCopy& copy = on_scratch_[map].size > 0 ? on_scratch_[map] : saved_[map];
    const auto [file, added] = files.try_emplace({copy.place, copy.attempt}, files.size());
    if (added) listed.files.push_back(to_location(copy).path);
    listed.outputs.push_back({map, file->second, attempt, copy.offset, copy.size, copy.checksum});
  }
  std::ranges::sort(listed.outputs, {},
                    [](auto& output) { return std::pair(output.file, output.offset); });
  return listed;
}

void TaskResults::accept(TaskId task, const std::string& node, const TaskResult& result) {
  changed_ = true;
  changed_tasks_.insert(task);
  if (result.adopted) {
    if (*result.adopted != 0) set_copies(task, {}, saved_[task]);
    return;
  }
  if (task < job_.maps) accept_digest(task, result.digest);
  // A map that is run again for its lost output has been counted, and has its side files.
  if (finished_[task] == 0 || lacking_files_.contains(task)) accept_first(task, result);
  if (task < on_scratch_.size()) set_copies(task, to_copy(task, node, result.output), {});
}

void TaskResults::accept_digest(TaskId map, MapDigest digest) {
  MapDigest& first = digests_[map];
  if (first.checksum == MapDigest::unfinished) first = digest;
  const bool comparable = first.overrun == digest.overrun &&
                          std::min(first.checksum, digest.checksum) > MapDigest::unknown;
  if (comparable && first.checksum != digest.checksum)
    fail_changed_input(
        job_.inputs[std::ranges::lower_bound(job_.pieces, map, {}, &Piece::task)->file].path);
}

void TaskResults::accept_first(TaskId task, const TaskResult& result) {
  for (const OutputFile& file : result.files) {
    if (const auto other = files_.find(file.name); other != files_.end()) {
      throw Fatal(fmt::format("{} and {} both write the side file {}; put task_index() in its name",
                              task_name(other->second.task, job_.maps), task_name(task, job_.maps),
                              quote(file.name)));
    }
  }
  for (const OutputFile& file : result.files) unpublished_.push_back(files_[file.name] = file);
  lacking_files_.erase(task);
  if (std::exchange(finished_[task], 1) != 0) return;

  for (const auto& [name, value] : result.counters) {
    auto& total = counters_[name];
    total = static_cast<std::int64_t>(static_cast<std::uint64_t>(total) + value);
  }
  // The winner may have started before a rival's failures had more records skipped.
  if (has_skips(task)) {
    const auto used = static_cast<std::size_t>(result.counters.at(counter::skipped_records));
    skip_count_ -= skips_[task].size() - used;
    skips_[task].resize(used);
  }
  if (counters_.size() > max_counters + built_in_counters.size()) {
    throw Fatal(
        fmt::format("a job may have {} counters; emit these as keys", format_count(max_counters)));
  }
}

void TaskResults::forget_output(TaskId map) { set_copies(map, {}, {}); }

TaskResults::Blame TaskResults::blame(const BadRecord& record, std::size_t skips_given,
                                      std::size_t limit) {
  // Other tasks may already have used what it gave with that record.
  if (finished_[record.task] != 0) return Blame::unsure;
  const auto same = [&](const BadRecord& other) { return place_of(other) == place_of(record); };
  if (const auto* skips = has_skips(record.task) ? &skips_[record.task] : nullptr) {
    const auto index =
        static_cast<std::size_t>(std::ranges::find_if(*skips, same) - skips->begin());
    // A backup may have started before the record was skipped.
    if (index < skips->size()) return index >= skips_given ? Blame::noted : Blame::unsure;
  }
  auto& suspects = suspects_[record.task];
  if (std::erase_if(suspects, same) == 0) {
    suspects.push_back(record);
    // The first may have been a whole block. Beyond that, failures that wander are not a record's.
    return suspects.size() <= 2 ? Blame::noted : Blame::unsure;
  }
  if (skip_count_ >= limit) return Blame::over_limit;
  ++skip_count_;
  skips_[record.task].push_back(record);
  changed_ = true;
  return Blame::skipped;
}

OutputCopy TaskResults::to_copy(TaskId map, const std::string& node, const Location& location) {
  const bool shared = location.path.starts_with(output_);
  std::string path = shared ? location.path.substr(output_.size()) : location.path;
  if (location.attempt != 0) path = parent_of(path);
  const auto [entry, added] = place_ids_.try_emplace({shared ? "" : node, path}, places_.size());
  if (added) places_.push_back({entry->first.first, path});
  return {map, entry->second, location.attempt, location.offset, location.size, location.checksum};
}

Location TaskResults::to_location(const OutputCopy& copy) const {
  if (copy.size == 0) return {};
  const std::string place = std::filesystem::path(output_) / places_[copy.place].path;
  return {copy.attempt == 0 ? place : join(place, map_output_name(copy.attempt)), copy.offset,
          copy.size, copy.checksum, copy.attempt};
}

void TaskResults::set_copies(TaskId map, const OutputCopy& on_scratch, const OutputCopy& saved) {
  const auto at_risk = [&] { return saved_[map].size == 0 ? on_scratch_[map].size : 0; };
  unsaved_bytes_ -= at_risk();
  changed_tasks_.insert(map);
  on_scratch_[map] = on_scratch;
  saved_[map] = saved;
  unsaved_bytes_ += at_risk();
}

std::vector<TaskResults::Unsaved> TaskResults::unsaved() const {
  std::vector<Unsaved> outputs;
  for (TaskId map = 0; map < on_scratch_.size(); ++map) {
    const OutputCopy& copy = on_scratch_[map];
    if (copy.size == 0 || saved_[map].size > 0) continue;
    outputs.push_back({map, places_[copy.place].node, to_location(copy)});
  }
  return outputs;
}

void TaskResults::saved(TaskId map, const Location& copy) {
  set_copies(map, on_scratch_[map], to_copy(map, "", copy));
  changed_ = true;
}

TaskResults::Snapshot TaskResults::take_snapshot(bool whole) {
  constexpr std::size_t most_partial = 64;
  constexpr std::size_t always_whole = 2048;  // tasks
  changed_ = false;
  whole |= partial_snapshots_left_ == 0 || finished_.size() <= always_whole;
  partial_snapshots_left_ = whole ? most_partial : partial_snapshots_left_ - 1;
  std::vector<TaskId> tasks(changed_tasks_.begin(), changed_tasks_.end());
  changed_tasks_.clear();
  if (whole) {
    tasks.resize(finished_.size());
    std::iota(tasks.begin(), tasks.end(), 0);
    places_taken_ = 0;
  }

  JobState state{
      .job = job_.id,
      .places = {places_.begin() + static_cast<std::ptrdiff_t>(places_taken_), places_.end()}};
  places_taken_ = places_.size();
  for (const TaskId task : tasks) {
    state.finished.push_back(
        finished_[task] != 0 && lacking_files_.contains(task) ? counted_only : finished_[task]);
    if (task < job_.maps) state.digests.maps.push_back(digests_[task]);
    if (task >= on_scratch_.size()) continue;
    if (on_scratch_[task].size > 0) state.on_scratch.push_back(on_scratch_[task]);
    if (saved_[task].size > 0) state.saved.push_back(saved_[task]);
  }
  if (whole) {
    for (const auto& [name, file] : files_) state.files.push_back(file);
  } else {
    state.files = unpublished_;
    state.changed = std::move(tasks);
  }
  for (const auto& [task, records] : skips_) {
    state.skipped.insert(state.skipped.end(), records.begin(), records.end());
  }
  for (const auto& [name, value] : counters_) state.counters.push_back({name, value});
  return {std::move(state), std::exchange(unpublished_, {})};
}

std::vector<std::string> TaskResults::file_names() const {
  std::vector<std::string> names;
  names.reserve(files_.size());
  for (const auto& [name, file] : files_) names.push_back(name);
  return names;
}

void TaskResults::describe(JobReport& report) const {
  report.counters = counters_;
  for (const auto& [task, records] : skips_) {
    for (const BadRecord& record : records) {
      report.skipped.push_back({task_name(task, job_.maps),
                                task < job_.maps ? job_.inputs[record.file].path : "",
                                record.position, record.key, record.cause});
    }
  }
}

}  // namespace mr::detail
