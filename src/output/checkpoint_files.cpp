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
  for (const auto& name : list_states(checkpoint)) {
    auto state = load_file<JobState>(join(checkpoint, name), notices);
    if (!state || state->job != job) continue;
    if (notices.size() > notices_before) notices.push_back("falling back to " + name);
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

void store_state(MetadataDirectory& metadata, const JobState& state) {
  const auto earlier = list_states(metadata.checkpoint());
  const unsigned long number = earlier.empty() ? 1 : number_of(earlier[0]) + 1;
  metadata.put(join(metadata.checkpoint(), fmt::format("{}{:06}.h5", state_prefix, number)),
               encode_checkpoint(state), 0600);
  for (std::size_t i = 1; i < earlier.size(); ++i) {
    metadata.discard(join(metadata.checkpoint(), earlier[i]));
  }
}

}  // namespace mr::detail
