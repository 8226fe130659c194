#include "output/checkpoint_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

constexpr std::string_view state_prefix = "state-";

unsigned long number_of(const std::string& name) {
  return std::strtoul(name.c_str() + state_prefix.size(), nullptr, 10);
}

constexpr std::string_view partial_suffix = "-changes.h5";

bool is_partial(const std::string& name) { return name.ends_with(partial_suffix); }

// The newest first.
std::vector<std::string> list_states(const std::string& checkpoint) {
  auto names = list_directory(checkpoint);
  std::erase_if(names, [](const auto& name) { return !name.starts_with(state_prefix); });
  std::sort(names.begin(), names.end(),
            [](const auto& left, const auto& right) { return number_of(left) > number_of(right); });
  return names;
}

template <class Record>
std::optional<Record> load_file(const std::string& path, std::vector<std::string>& notices) {
  try {
    Record record;
    decode_checkpoint(read_file(path), record);
    return record;
  } catch (const DamagedCheckpoint& damage) {
    notices.push_back(fmt::format("the checkpoint {} is damaged: {}", quote(path), damage.what()));
  } catch (const IoError& error) {
    if (error.code() != ENOENT) throw;
  }
  return std::nullopt;
}

}  // namespace

std::optional<JobRecord> load_job(const std::string& checkpoint,
                                  std::vector<std::string>& notices) {
  return load_file<JobRecord>(join(checkpoint, "job.h5"), notices);
}

std::optional<JobState> load_state(const std::string& checkpoint, std::uint64_t job,
                                   std::vector<std::string>& notices) {
  const std::size_t notices_before = notices.size();
  const auto names = list_states(checkpoint);
  const auto load = [&](const std::string& name) {
    return load_file<JobState>(join(checkpoint, name), notices);
  };
  for (auto name = names.begin(); name != names.end(); ++name) {
    auto state = is_partial(*name) ? std::nullopt : load(*name);
    if (!state || state->job != job) continue;
    for (; name != names.begin() && is_partial(name[-1]) &&
           number_of(name[-1]) == number_of(*name) + 1;
         --name) {
      auto changes = load(name[-1]);
      if (!changes || changes->job != job) break;
      state->apply(std::move(*changes));
    }
    if (notices.size() > notices_before) notices.push_back("falling back to " + *name);
    return state;
  }
  if (notices.size() > notices_before) notices.emplace_back("starting again from the first task");
  return std::nullopt;
}

void record_stage_reads(MetadataDirectory& stage, JobRecord job, InputDigests digests) {
  if (std::ranges::none_of(job.inputs, &InputFile::changed_ns) &&
      std::ranges::none_of(job.side_data, &InputFile::changed_ns)) {
    return;
  }
  job.digests = std::move(digests);
  stage.put(stage.path() + ".read", encode_checkpoint(job));
}

void store_job(MetadataDirectory& metadata, const JobRecord& job) {
  metadata.put(join(metadata.checkpoint(), "job.h5"), encode_checkpoint(job), 0600);
}

StateFiles::StateFiles(MetadataDirectory& metadata) : metadata_(metadata) {
  std::ranges::copy(list_states(metadata.checkpoint()), std::front_inserter(names_));
}

void StateFiles::store(const JobState& state) {
  const std::string name =
      fmt::format("{}{:06}{}", state_prefix, names_.empty() ? 1 : number_of(names_.back()) + 1,
                  state.changed ? partial_suffix : ".h5");
  metadata_.put(join(metadata_.checkpoint(), name), encode_checkpoint(state), 0600);
  for (; !state.changed && std::count_if(names_.begin() + (names_.empty() ? 0 : 1), names_.end(),
                                         std::not_fn(is_partial)) > 0;
       names_.pop_front())
    metadata_.discard(join(metadata_.checkpoint(), names_.front()));
  names_.push_back(name);
}

}  // namespace mr::detail
