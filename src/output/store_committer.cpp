#include "output/store_committer.hpp"

#include "base/text.hpp"
#include "store/client/client.hpp"
#include "store/master/inventory.hpp"
#include "store/paths.hpp"

namespace mr::detail {
namespace {

using chunks::Disk;
using chunks::mounted_client;

std::string metadata_in_store(const Options& options) {
  if (options.store.empty()) refuse_unmounted(options.output);
  return join(options.store, fmt::format("jobs/{:016x}", checksum(store_path(options.output))));
}

}  // namespace

void check_store_options(const JobSpec& job, const Options& options, bool is_stage) {
  if (!options.intermediate.empty() && !is_stage &&
      (!job.stages || !in_store(options.intermediate))) {
    refuse("--intermediate is for a pipeline, and names a path such as store:/tmp");
  }
  for (const std::string& path : {options.output, options.intermediate}) {
    if (!in_store(path)) continue;
    if (options.store.empty()) refuse_unmounted(path);
    if (store_path(path).empty()) refuse("name a directory in the store, and not its root");
  }
  if (in_store(options.output) && in_store(options.intermediate) &&
      (store_path(options.intermediate) + '/').starts_with(store_path(options.output) + '/')) {
    refuse("--intermediate cannot be in the output directory");
  }
  if (in_store(options.scratch)) refuse("--scratch cannot be in the store");
}

bool StoreCommitter::takes(const std::string& output) { return in_store(output); }

StoreCommitter::StoreCommitter(const Options& options, std::string metadata)
    : OutputCommitter(options.output,
                      metadata.empty() ? metadata_in_store(options) : std::move(metadata)),
      store_(options.store),
      parts_path_(store_name(store_path(options.output))) {}

std::string StoreCommitter::work_directory(const std::string& launch_directory) {
  uses_spool_ = mounted_client()->own_disk() != chunks::no_disk;
  return uses_spool_ ? mounted_client()->disk().spool() : launch_directory;
}

void StoreCommitter::begin_attempt() {
  if (uses_spool_) mounted_client()->on_own_disk(&Disk::make_directory);
}

std::string StoreCommitter::staged_path(const std::string& written) const {
  return join(staging_path(), written.substr(written.rfind('/') + 1));
}

void StoreCommitter::stage(const std::string& written) {
  mounted_client()->upload(written, staged_path(written));
  try_remove(written);
}

// If the store has closed, the commit has removed all that was staged.
void StoreCommitter::abort(const std::string& written) {
  if (!try_remove(written)) Reply::of([&] { metadata().discard(staged_path(written)); });
}

// A task writes to the spool with plain calls, which nothing else would see hang.
std::optional<std::string> StoreCommitter::work_directory_problem(double now, bool stands_still) {
  constexpr double seconds_between_trials = 1;
  if (!uses_spool_) return std::nullopt;
  const auto client = mounted_client();
  if (stands_still && now - tried_at_ >= seconds_between_trials &&
      (!spool_trial_.valid() || is_ready(spool_trial_))) {
    tried_at_ = now;
    spool_trial_ = run_detached([client] { client->on_own_disk(&Disk::try_spool); });
  }
  return client->disk().watchdog().problem();
}

std::vector<std::string> StoreCommitter::lost_parts() const {
  std::vector<std::string> lost;
  for (const DirectoryEntry& entry : list_with_status(parts_path_)) {
    if (entry.status && !entry.status->whole) lost.push_back(join(parts_path_, entry.name));
  }
  return lost;
}

std::string StoreCommitter::loss_of_finished() const {
  std::vector<std::string> files = report_in(metadata().path()).value_or(JobReport{}).files;
  for (std::string& file : files) file = join(parts_path_, file);
  const auto missing = chunks::missing_files(store_, files);
  if (missing.empty()) return {};
  return fmt::format(
      "the job had finished, but the store has lost {} of its {}, such as {}; run "
      "the job's own command with --overwrite",
      missing.size(), counted(std::ssize(files), "file"), quote(missing[0]));
}

// A directory of the store exists only while it holds a file, and other jobs must see this one.
// Its name tells it from that of a job which `fs mv` brought here.
std::string StoreCommitter::unfinished_mark() const {
  return join(staging_path(), fmt::format("unfinished-{:016x}", checksum(parts_path_)));
}

OutputCommitter::Contents StoreCommitter::inspect() const {
  Contents contents = OutputCommitter::inspect();
  // The store's _SUCCESS comes before the metadata directory's, and a kill may fall between the
  // two.
  const auto report = report_in(metadata().path());
  const bool committing =
      report && report->status == Status::done && !exists(join(metadata().path(), success_name));
  contents.has_checkpoint = committing || exists(unfinished_mark());
  contents.finished &= !contents.has_checkpoint;
  return contents;
}

std::map<std::string, std::string> StoreCommitter::reopen() {
  write_synced(unfinished_mark(), "");
  metadata().discard(join(parts_path_, success_name));
  std::map<std::string, std::string> staged;
  for (const auto& name : list_directory(staging_path())) staged[name] = name;
  return staged;
}

void StoreCommitter::remove_parts(const std::set<std::string>& /*names*/) {
  metadata().discard(parts_path_);
}

void StoreCommitter::commit_parts(const std::string& report) {
  write_synced(join(parts_path_, report_name), report);
  write_synced(join(parts_path_, success_name), "");
  metadata().discard(staging_path());
}

}  // namespace mr::detail
