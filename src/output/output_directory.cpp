#include "output/output_directory.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/fs/name_cache.hpp"
#include "base/fs/volume.hpp"
#include "base/text.hpp"
#include "format/output_names.hpp"
#include "status/report.hpp"

namespace mr::detail {
namespace {

// Lists every name that a launch has put in OUT or is about to, a line each.
constexpr const char* record_name = "files";

bool is_checkpoint_entry(const std::string& name) {
  return name == record_name || name == status_name || name == "job.h5" ||
         name.starts_with("state-") || name.starts_with("launch-") || name.starts_with("maps-") ||
         name.starts_with("spill-") || name.starts_with("stages-") ||
         name.starts_with("carry-on") || name.starts_with(".nfs");
}

// Release 0.1.0 left these open to other users. Another's are not ours to change.
void make_records_private(const std::string& checkpoint) {
  namespace fs = std::filesystem;
  for (const auto& name : list_directory(checkpoint)) {
    if (name != "job.h5" && !name.starts_with("state-") && !name.starts_with("stages-")) continue;
    std::error_code ignored;
    fs::permissions(join(checkpoint, name), fs::perms::group_all | fs::perms::others_all,
                    fs::perm_options::remove | fs::perm_options::nofollow, ignored);
  }
}

// That of a job which `fs mv` brought here.
std::optional<JobReport> stored_report(const std::string& parts) {
  try {
    return report_from_json(read_file_if_there(join(parts, report_name)));
  } catch (const Error&) {
    return std::nullopt;  // its replicas have gone
  }
}

}  // namespace

std::string metadata_directory(const std::string& output, const std::string& store) {
  if (!in_store(output)) return output;
  if (store.empty()) refuse(quote(output) + " is in a store; name the store with --store");
  return join(store, fmt::format("jobs/{:016x}", checksum(store_path(output))));
}

std::string OutputDirectory::parts_path() const {
  return in_store(given_) ? store_name(store_path(given_)) : path_;
}

std::string OutputDirectory::store_staging() const {
  return in_store(given_) ? join(parts_path(), checkpoint_name) : "";
}

std::string OutputDirectory::checkpoint() const { return join(path_, checkpoint_name); }

OutputDirectory::Contents OutputDirectory::inspect() const {
  Contents contents;
  const std::string parts = parts_path();
  refresh_path(path_);
  const auto status = find_status(parts);
  if (!status) return contents;
  if (status->kind != FileStatus::Kind::directory) {
    refuse("the output " + quote(given_) + " is a file; -o names a directory");
  }
  const auto refuse_foreign = [&](const std::string& name) {
    refuse(
        fmt::format("the output directory {} holds {}, which no job of ours wrote; move that "
                    "away, or choose another -o",
                    quote(given_), quote(name)));
  };
  const auto names = list_directory(parts);
  std::set<std::string> ours;
  for (const auto& name : list_if_there(checkpoint())) {
    if (!is_checkpoint_entry(name)) refuse_foreign(join(checkpoint_name, name));
  }
  std::istringstream record(read_file_if_there(join(checkpoint(), record_name)));
  for (std::string name; std::getline(record, name);) ours.insert(name);
  if (std::ranges::count(names, checkpoint_name) != 0) ours.insert(page_name);
  const auto own_report = report_from_json(read_file_if_there(join(path_, report_name)));
  for (const auto& report : {own_report, in_store(given_) ? stored_report(parts) : std::nullopt}) {
    if (!report) continue;
    ours.insert(report->files.begin(), report->files.end());
    ours.insert({report_name, page_name, success_name});
  }
  for (const auto& name : names) {
    contents.finished |= name == success_name;
    contents.has_checkpoint |= name == checkpoint_name;
    if (name == checkpoint_name || name.starts_with(".nfs")) continue;
    const auto entry = find_status(join(parts, name));
    if (entry && (!ours.contains(name) || entry->kind != FileStatus::Kind::regular)) {
      refuse_foreign(name);
    }
    if (name != report_name && name != page_name && name != success_name)
      contents.files.insert(name);
  }
  if (!in_store(given_)) return contents;
  // The store's _SUCCESS comes before the home's, and a kill may fall between the two.
  const bool committing =
      own_report && own_report->status == Status::done && !exists(join(path_, success_name));
  contents.has_checkpoint = committing || exists(unfinished_mark());
  contents.finished &= !contents.has_checkpoint;
  return contents;
}

void OutputDirectory::claim(const std::string& token, double quiet_seconds) {
  const bool is_new = !exists(path_);
  make_directories(path_);
  path_ = std::filesystem::canonical(path_);
  if (is_new) {
    try {
      sync_directory(parent_of(path_));
    } catch (const IoError& error) {
      if (error.code() != EACCES) throw;  // one may write a directory that one cannot read
    }
  }
  make_directory(checkpoint());
  lease_ = std::make_unique<Lease>(checkpoint(), token, quiet_seconds,
                                   "another job is running on " + quote(given_),
                                   "wait for it, or choose another -o");
  make_records_private(checkpoint());
}

bool OutputDirectory::taken_over() const { return lease_ && !exists(staging()); }

void OutputDirectory::put(const std::string& path, std::string_view bytes, mode_t mode) {
  // A file that a failed call left behind would keep its own mode.
  replace_file(path, join(staging(), fmt::format("next-{:o}", mode)), bytes, mode);
}

void OutputDirectory::discard(const std::string& path) {
  if (!exists(path)) return;
  if (in_store(path)) return volume_for(path)->remove(path);
  const std::string staged = join(staging(), fmt::format("old-{}", ++discards_));
  rename_path(path, staged);
  remove_tree(staged);
}

void OutputDirectory::record_names(const std::vector<std::string>& names) {
  if (taken_over()) throw IoError("write", staging(), ENOENT);
  const bool is_new = !exists(join(checkpoint(), record_name));
  File record = File::append(join(checkpoint(), record_name));
  // The first line break ends any line that a kill cut short.
  record.write(fmt::format("\n{}\n", fmt::join(names, "\n")));
  record.sync();
  record.close();
  if (is_new) sync_directory(checkpoint());
}

void OutputDirectory::clear() {
  const Contents contents = inspect();
  if (exists(join(path_, success_name))) {
    discard(join(path_, success_name));
    sync_directory(path_);
  }
  // The checkpoint goes before the files that it counts on, and each list after those it names.
  discard(join(checkpoint(), "job.h5"));
  if (in_store(given_)) discard(parts_path());
  for (const auto& name : contents.files) discard(join(parts_path(), name));
  discard(join(path_, page_name));
  discard(join(path_, report_name));
  for (const auto& name : list_directory(checkpoint())) {
    if (!name.starts_with("launch-") && !name.starts_with('.')) discard(join(checkpoint(), name));
  }
  recover({});
}

void OutputDirectory::publish(const std::vector<OutputFile>& files) {
  if (files.empty()) return;
  std::vector<std::string> names;
  names.reserve(files.size());
  for (const OutputFile& file : files) names.push_back(file.name);
  record_names(names);
  Renames renames;
  for (const OutputFile& file : files) {
    renames.emplace_back(join(in_store(given_) ? store_staging() : staging(), file.staged),
                         join(parts_path(), file.name));
  }
  rename_paths(renames);
  sync_directory(parts_path());
}

void OutputDirectory::move_in(const std::string& directory, const std::vector<std::string>& names) {
  record_names(names);
  Renames renames;
  for (const auto& name : names) {
    if (exists(join(directory, name)) || !exists(join(parts_path(), name)))
      renames.emplace_back(join(directory, name), join(parts_path(), name));
  }
  rename_paths(renames);
  sync_directory(parts_path());
}

// A directory of the store exists only while it holds a file, and other jobs must see this one.
// Its name tells it from that of a job which `fs mv` brought here.
std::string OutputDirectory::unfinished_mark() const {
  return join(store_staging(), fmt::format("unfinished-{:016x}", checksum(parts_path())));
}

std::vector<std::string> OutputDirectory::lost_parts() const {
  std::vector<std::string> lost;
  for (const auto& name : list_directory(parts_path())) {
    if (!status_of(join(parts_path(), name)).whole) lost.push_back(join(parts_path(), name));
  }
  return lost;
}

std::set<std::uint32_t> OutputDirectory::recover(const std::vector<OutputFile>& files) {
  std::map<std::string, std::string> left_staged;
  std::vector<std::string> earlier_launches;
  for (const auto& name : list_directory(staging())) {
    if (!name.starts_with("launch-")) continue;
    earlier_launches.push_back(join(staging(), name));
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(earlier_launches.back())) {
      left_staged[entry.path().filename()] = entry.path().lexically_relative(staging());
    }
  }
  if (in_store(given_)) {
    write_synced(unfinished_mark(), "");
    discard(join(parts_path(), success_name));
    left_staged.clear();
    for (const auto& name : list_directory(store_staging())) left_staged[name] = name;
  }
  std::vector<OutputFile> late;
  for (OutputFile file : files) {
    if (!left_staged.contains(file.staged)) continue;
    file.staged = left_staged[file.staged];
    late.push_back(std::move(file));
  }
  publish(late);
  for (const auto& launch : earlier_launches) remove_tree(launch);

  std::set<std::uint32_t> lacking;
  for (const OutputFile& file : files) {
    const auto status = find_status(join(parts_path(), file.name));
    if (!status || status->size != file.size || !status->whole) lacking.insert(file.task);
  }
  return lacking;
}

void OutputDirectory::keep_only(const std::vector<OutputFile>& files) {
  std::set<std::string> unwanted = inspect().files;
  for (const OutputFile& file : files) unwanted.erase(file.name);
  for (const auto& name : unwanted) discard(join(parts_path(), name));
  if (in_store(given_)) discard(join(parts_path(), report_name));
  discard(join(path_, report_name));
}

void OutputDirectory::commit(const std::string& report) {
  if (const auto lost = in_store(given_) ? lost_parts() : std::vector<std::string>{};
      !lost.empty()) {
    throw Fatal("the nodes that held " + quote(lost[0]) +
                " were lost; run the same command again to redo it");
  }
  put(join(path_, report_name), report);
  if (in_store(given_)) {
    write_synced(join(parts_path(), report_name), report);
    write_synced(join(parts_path(), success_name), "");
    discard(store_staging());
  }
  try {
    put(join(path_, success_name), "");
  } catch (const IoError&) {
    discard(join(path_, success_name));  // its directory was not synced
    throw;
  }
  try {
    for (const auto& name : list_directory(checkpoint())) {
      if (!name.starts_with("launch-")) discard(join(checkpoint(), name));
    }
  } catch (const IoError&) {
    if (!taken_over()) remove_tree(checkpoint());  // the job is done, whatever is left here
  }
  release();
  try_remove(checkpoint());
}

}  // namespace mr::detail
