#include "output/output_committer.hpp"

#include "base/errors.hpp"
#include "base/fs/name_cache.hpp"
#include "base/text.hpp"
#include "output/directory_committer.hpp"
#include "output/store_committer.hpp"
#include "output/table_committer.hpp"

namespace mr::detail {

std::unique_ptr<OutputCommitter> make_committer(const Options& options, std::string metadata) {
  if (tables::is_table(options.output)) {
    if (options.db.empty()) refuse("name the database with --db or $MRAPP_DB");
    tables::require_name("table", tables::table_name(options.output));
    Options place = options;
    place.output = join(options.db, "loads/" + tables::table_name(options.output));
    std::unique_ptr<OutputCommitter> committer;
    if (StoreCommitter::takes(place.output)) {
      committer = std::make_unique<TableCommitter<StoreCommitter>>(place, "");
    } else {
      committer = std::make_unique<TableCommitter<DirectoryCommitter>>(place.output, place.output);
    }
    committer->name_ = options.output;
    return committer;
  }
  if (StoreCommitter::takes(options.output))
    return std::make_unique<StoreCommitter>(options, std::move(metadata));
  return std::make_unique<DirectoryCommitter>(options.output,
                                              metadata.empty() ? options.output : metadata);
}

std::uint64_t RenameRequest::carry_out() const {
  const auto system = file_system_of(renames.at(0).first);
  try {
    system->rename(renames);
  } catch (const std::runtime_error&) {
    for (const auto& [from, to] : renames) {
      try {
        system->rename({{from, to}});
      } catch (const std::runtime_error&) {
        // Without the staging directory, this launch has been taken over.
        if (exists(from) || !exists(to) || !exists(parent_of(from))) throw;
      }
    }
  }
  return renames.size();
}

std::optional<JobReport> OutputCommitter::report_in(const std::string& directory) {
  try {
    return report_from_json(read_file_if_there(join(directory, report_name)));
  } catch (const Error&) {
    return std::nullopt;  // its replicas have gone
  }
}

OutputCommitter::Contents OutputCommitter::inspect() const {
  Contents contents;
  const std::string parts = parts_path();
  refresh_path(metadata_.path());
  const auto status = find_status(parts);
  if (!status) return contents;
  if (status->kind != FileStatus::Kind::directory)
    refuse("the output " + quote(name_) + " is a file; -o names a directory");
  const auto refuse_foreign = [&](const std::string& name) {
    refuse(
        fmt::format("the output directory {} holds {}, which no job of ours wrote; move that "
                    "away, or choose another -o",
                    quote(name_), quote(name)));
  };

  // The names are listed before the records, which a running job writes first.
  const auto entries = list_with_status(parts);
  if (const std::string name = metadata_.foreign_name(); !name.empty()) refuse_foreign(name);
  std::set<std::string> ours = metadata_.recorded_names();
  if (std::ranges::count(entries, checkpoint_name, &DirectoryEntry::name) != 0)
    ours.insert(page_name);
  for (const std::string& directory : std::set{metadata_.path(), parts}) {
    const auto report = report_in(directory);
    if (!report) continue;
    ours.insert(report->files.begin(), report->files.end());
    ours.insert({report_name, page_name, success_name});
  }

  for (const auto& [name, is_link, known] : entries) {
    contents.finished |= name == success_name;
    contents.has_checkpoint |= name == checkpoint_name;
    if (name == checkpoint_name || name.starts_with(".nfs")) continue;
    const auto entry = known && ours.contains(name) ? known : find_status(join(parts, name));
    if (entry && (!ours.contains(name) || entry->kind != FileStatus::Kind::regular))
      refuse_foreign(name);
    if (name != report_name && name != page_name && name != success_name)
      contents.files.insert(name);
  }
  return contents;
}

void OutputCommitter::clear() {
  const Contents contents = inspect();
  const std::string& path = metadata_.path();
  if (exists(join(path, success_name))) {
    metadata_.discard(join(path, success_name));
    sync_directory(path);
  }
  // The checkpoint goes before the files that it counts on, and each list after those it names.
  metadata_.discard(join(metadata_.checkpoint(), "job.h5"));
  remove_parts(contents.files);
  metadata_.discard(join(path, page_name));
  metadata_.discard(join(path, report_name));
  for (const auto& name : list_directory(metadata_.checkpoint())) {
    if (!name.starts_with("launch-") && !name.starts_with('.'))
      metadata_.discard(join(metadata_.checkpoint(), name));
  }
  recover({});
}

void OutputCommitter::publish(const std::vector<OutputFile>& files,
                              const std::function<void(const Renames&)>& rename) {
  if (files.empty()) return;
  std::vector<std::string> names;
  Renames renames;
  for (const OutputFile& file : files) {
    names.push_back(file.name);
    renames.emplace_back(join(staging_path(), file.staged), join(parts_path(), file.name));
  }
  metadata_.record_names(names);
  rename ? rename(renames) : file_system_of(parts_path())->rename(renames);
  sync_directory(parts_path());
}

void OutputCommitter::move_in(const std::string& directory, const std::vector<std::string>& names) {
  metadata_.record_names(names);
  Renames renames;
  for (const auto& name : names) {
    if (exists(join(directory, name)) || !exists(join(parts_path(), name)))
      renames.emplace_back(join(directory, name), join(parts_path(), name));
  }
  file_system_of(parts_path())->rename(renames);
  sync_directory(parts_path());
}

std::set<std::uint32_t> OutputCommitter::recover(const std::vector<OutputFile>& files) {
  const auto left_staged = reopen();
  std::vector<OutputFile> late;
  for (const OutputFile& file : files) {
    if (const auto left = left_staged.find(file.staged); left != left_staged.end())
      late.emplace_back(file).staged = left->second;
  }
  publish(late);
  for (const auto& name : list_directory(metadata_.launch_directory())) {
    if (name.starts_with("launch-")) remove_tree(join(metadata_.launch_directory(), name));
  }

  std::set<std::uint32_t> lacking;
  for (const OutputFile& file : files) {
    const auto status = find_status(join(parts_path(), file.name));
    if (!status || status->size != file.size || !status->whole) lacking.insert(file.task);
  }
  return lacking;
}

void OutputCommitter::keep_only(const std::vector<OutputFile>& files) {
  std::set<std::string> unwanted = inspect().files;
  for (const OutputFile& file : files) unwanted.erase(file.name);
  for (const auto& name : unwanted) metadata_.discard(join(parts_path(), name));
  metadata_.discard(join(parts_path(), report_name));
  metadata_.discard(join(metadata_.path(), report_name));
}

void OutputCommitter::commit(const std::string& report) {
  if (const auto lost = lost_parts(); !lost.empty()) {
    throw Fatal("the nodes that held " + quote(lost[0]) +
                " were lost; run the same command again to redo it");
  }
  metadata_.put(join(metadata_.path(), report_name), report);
  commit_parts(report);
  const std::string checkpoint = metadata_.checkpoint();
  try {
    metadata_.put(join(metadata_.path(), success_name), "");
  } catch (const IoError&) {
    metadata_.discard(join(metadata_.path(), success_name));  // its directory was not synced
    throw;
  }
  try {
    for (const auto& name : list_directory(checkpoint)) {
      if (!name.starts_with("launch-")) metadata_.discard(join(checkpoint, name));
    }
  } catch (const IoError&) {
    if (!metadata_.taken_over()) remove_tree(checkpoint);  // the job is done, whatever is left here
  }
  metadata_.release();
  try_remove(checkpoint);
}

}  // namespace mr::detail
