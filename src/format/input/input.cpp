#include "format/input/input.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <unordered_map>

#include "base/errors.hpp"
#include "base/executor.hpp"
#include "base/text.hpp"
#include "format/codec/text_check.hpp"
#include "format/input/glob.hpp"
#include "format/input/links.hpp"
#include "format/input/selector.hpp"
#include "format/output_names.hpp"

namespace mr::detail {
namespace {

using Kind = FileStatus::Kind;

class Lister {
 public:
  enum class Skip { nothing, hidden, underscores_too };
  Lister(const std::string& output, Skip skip, NameFilter filter = {})
      : filter_(std::move(filter)),
        output_(find_status(output)),
        skip_hidden_(skip != Skip::nothing),
        skip_underscores_(skip == Skip::underscores_too) {}

  // Where a _SUCCESS is named, the shell has expanded OUT/*, and the job's own files are no data.
  void note_output(const std::string& pattern) {
    if (pattern.ends_with(success_name) && exists(pattern))
      named_outputs_.insert(parent_of(pattern));
  }

  // Looks up many paths at once, for status() to find.
  void look_up(std::span<const std::string> paths) {
    std::vector<std::optional<FileStatus>> statuses(paths.size());
    for_each_in_parallel(paths.size(), [&](std::size_t index) {
      try {
        statuses[index] = find_status(paths[index]);
      } catch (const IoError&) {
        return;  // it may be a glob, and otherwise status() says why
      }
    });
    for (std::size_t index = 0; index < paths.size(); ++index) {
      if (statuses[index]) looked_up_[paths[index]] = *statuses[index];
    }
  }

  void add_pattern(std::string pattern) {
    pattern = with_rooted_selector(file_system_of(pattern)->normal_path(pattern));
    const std::size_t colon = pattern.find(":/", scheme_of(pattern).size());
    const bool selects = colon != std::string::npos && !exists(pattern);
    if (selects && pattern[colon + 2] == '/') refuse(quote(pattern) + " is a URL; name a path");
    selector_ = selects ? pattern.substr(colon + 1) : "";
    if (selects) pattern.resize(colon);
    // A name that exists is never a glob, whatever characters it has.
    if (pattern.find_first_of("*?[{") == std::string::npos || exists(pattern)) {
      const bool marker = std::filesystem::path(pattern).filename().string().starts_with('_') &&
                          named_outputs_.contains(parent_of(pattern));
      return marker ? skip(pattern) : add_named(pattern);
    }
    const auto enters = [&](const std::string& directory, const FileStatus& status) {
      if (is_output(status)) return false;
      refuse_if_unfinished(directory);
      return !is_marker(directory);
    };
    // As in OUT/_rejects-*.
    const bool wants_markers = pattern[pattern.rfind('/') + 1] == '_';
    in_batches(expand_glob(pattern, enters), [&](const std::string& path) {
      if (!wants_markers && is_marker(path)) {
        skip(path);
      } else if (!is_output(status(path))) {
        add_named(path);
      }
    });
  }

  void in_batches(std::span<const std::string> paths,
                  const std::function<void(const std::string&)>& add) {
    constexpr std::size_t batch = 16384;
    for (; !paths.empty(); paths = paths.subspan(std::min(batch, paths.size()))) {
      const auto some = paths.first(std::min(batch, paths.size()));
      look_up(some);
      std::ranges::for_each(some, add);
      for (const std::string& path : some) looked_up_.erase(path);
    }
  }

  // Each pattern is one walk. A file that two patterns name is read twice.
  void end_walk() {
    auto& files = listing_.files;
    const std::size_t first = files.size() - identities_.size();
    const auto repeats =
        find_repeats(identities_, [&](std::size_t index) { return files[first + index].path; });
    const auto is_repeat = [&](const InputFile& file) { return repeats[&file - &files[first]]; };
    files.erase(std::remove_if(files.end() - std::ssize(repeats), files.end(), is_repeat),
                files.end());
    identities_.clear();
    visits_ = DirectoryVisits(skip_hidden_);
  }

  InputListing take() {
    if (!lost_.empty()) refuse(lost_files_message(lost_));
    return std::move(listing_);
  }

  void add_named(const std::string& path) {
    const FileStatus status = this->status(path);
    // Of a million named files, most are in a directory that has been looked at.
    const bool plain =
        status.kind == Kind::regular && !(output_ && std::filesystem::is_symlink(path));
    if (status.kind != Kind::other && (!plain || cleared_.insert(parent_of(path)).second)) {
      refuse_if_in_output(path);
      if (status.kind == Kind::regular) refuse_if_unfinished(parent_of(path));
    }
    add(path, status, false);
  }

 private:
  using Entries = std::vector<DirectoryEntry>;

  FileStatus status(const std::string& path) const {
    const auto found = looked_up_.find(path);
    return found != looked_up_.end() ? found->second : status_of(path);
  }

  // Lists the next few directories among `entries` at once. One that fails is left for walk().
  void list_ahead(const std::string& directory, std::span<const DirectoryEntry> entries) {
    constexpr std::size_t most = 64;
    std::vector<std::string> paths;
    for (const DirectoryEntry& entry : entries) {
      if (entry.status && entry.status->kind == Kind::directory && !is_output(*entry.status) &&
          !(skip_hidden_ && entry.name.starts_with('.')))
        paths.push_back(join(directory, entry.name));
      if (paths.size() == most) break;
    }
    std::vector<std::optional<Entries>> listed(paths.size());
    for_each_in_parallel(paths.size(), [&](std::size_t index) {
      try {
        listed[index] = list_with_status(paths[index]);
      } catch (const IoError&) {
        return;
      }
    });
    for (std::size_t index = 0; index < paths.size(); ++index)
      listed_[paths[index]] = std::move(listed[index]);
  }

  bool is_marker(const std::string& path) const {
    return std::filesystem::path(path).filename().string().starts_with('_') &&
           (skip_underscores_ || exists(join(parent_of(path), success_name)));
  }

  // The count is of names that the user may have meant as input.
  void skip(const std::string& path) {
    if (!is_bookkeeping_name(std::filesystem::path(path).filename().native())) ++listing_.skipped;
  }

  bool is_output(const FileStatus& status) const {
    return output_ && status.identity == output_->identity;
  }

  void refuse_if_in_output(const std::string& path) const {
    if (!output_) return;
    for (std::filesystem::path place = file_system_of(path)->real_path(path);
         place.has_relative_path() && place != scheme_of(path); place = place.parent_path()) {
      if (is_output(status_of(place))) {
        refuse("the input " + quote(path) + " is in the output directory; choose another -o");
      }
    }
  }

  static void refuse_if_unfinished(const std::string& directory) {
    const auto checkpoint = find_status(join(directory, checkpoint_name));
    if (checkpoint && checkpoint->kind == Kind::directory &&
        !exists(join(directory, success_name))) {
      refuse(quote(directory) + " is the output of an unfinished job; finish that job first");
    }
  }

  void add(const std::string& path, const FileStatus& status, bool is_link) {
    if (!filter_.admits(path, status.kind == Kind::directory)) return ++listing_.filtered, void();
    if (status.kind == Kind::directory) return walk(path, status, is_link);
    if (status.kind == Kind::other) {
      refuse(quote(path) + " is a pipe or a device, which ranks cannot share; save it to a file");
    }
    if (!status.whole) lost_.push_back(path);
    const bool readable = status.owner == user_ && status.owner_may_read;
    if (!readable && access(path.c_str(), R_OK) != 0) throw IoError("read", path, errno);
    listing_.files.push_back({path, status.size, status.modified_ns, selector_});
    if (!is_stage_file(path)) listing_.files.back().changed_ns = status.changed_ns;
    identities_.push_back(status.identity);
  }

  void walk(const std::string& directory, const FileStatus& status, bool through_link) {
    auto ahead = listed_.extract(directory);
    if (!visits_.enter(directory, status, through_link)) return;
    const Entries entries =
        ahead && ahead.mapped() ? *std::move(ahead.mapped()) : list_with_status(directory);
    if (std::ranges::count(entries, checkpoint_name, &DirectoryEntry::name) != 0)
      refuse_if_unfinished(directory);
    const bool finished_job = std::ranges::count(entries, success_name, &DirectoryEntry::name) != 0;
    // A pipeline's stage passes on its parts, and not its side files.
    const bool stage = finished_job && parent_of(parent_of(directory)).ends_with(checkpoint_name);
    for (auto next = entries.begin(); next != entries.end(); ++next) {
      const auto& [name, is_link, known] = *next;
      if (stage && !is_part_name(name)) continue;
      if (skip_hidden_ && (name.starts_with('.') ||
                           ((finished_job || skip_underscores_) && name.starts_with('_')))) {
        skip(name);
        continue;
      }
      const auto path = join(directory, name);
      const FileStatus entry = known ? *known : status_of(path);
      if (is_output(entry)) continue;
      if (is_link) refuse_if_in_output(path);
      if (entry.kind == Kind::directory && !is_link && !listed_.contains(path))
        list_ahead(directory, {next, entries.end()});
      add(path, entry, is_link);
    }
    visits_.leave();
  }

  const NameFilter filter_;
  std::optional<FileStatus> output_;
  uid_t user_ = geteuid();
  bool skip_hidden_;
  bool skip_underscores_;
  std::vector<std::string> lost_;
  std::string selector_;
  std::set<std::string> named_outputs_;
  std::set<std::string> cleared_;
  std::unordered_map<std::string, FileStatus> looked_up_;
  std::unordered_map<std::string, std::optional<Entries>> listed_;
  DirectoryVisits visits_{skip_hidden_};
  std::vector<FileIdentity> identities_;  // of the files of this walk
  InputListing listing_;
};

}  // namespace

bool NameFilter::admits(const std::string& path, bool is_directory) const {
  const auto matches = [&](const std::string& pattern) {
    const std::string wanted = pattern.substr(0, pattern.find_last_not_of('/') + 1);
    std::size_t start = path.size();
    for (auto parts = std::ranges::count(wanted, '/') + 1; parts > 0 && start != path.npos; --parts)
      start = start == 0 ? path.npos : path.rfind('/', start - 1);
    return fnmatch(wanted.c_str(), &path[start + 1], FNM_PATHNAME) == 0;
  };
  return std::ranges::none_of(exclude, matches) &&
         (is_directory || include.empty() || std::ranges::any_of(include, matches));
}

InputListing list_inputs(const std::vector<std::string>& patterns, const std::string& output,
                         bool skip_underscores, const NameFilter& filter) {
  Lister lister(output, skip_underscores ? Lister::Skip::underscores_too : Lister::Skip::hidden,
                filter);
  for (const auto& pattern : patterns) lister.note_output(pattern);
  lister.in_batches(patterns, [&](const std::string& pattern) {
    lister.add_pattern(pattern);
    lister.end_walk();
  });
  return lister.take();
}

std::vector<InputFile> list_all_files(const std::string& path) {
  Lister lister("", Lister::Skip::nothing);
  lister.add_named(path);
  return lister.take().files;
}

std::vector<std::string> read_path_list(const std::string& path) {
  if (status_of(path).kind != Kind::regular) refuse(quote(path) + " must be an ordinary file");
  InputStream stream({path, status_of(path).size}, true, Budget{});
  const bool nul_ended = stream.head().find('\0') != std::string_view::npos;
  check_text_head(stream, true);
  std::string text;
  while (text.size() < stream.size()) {
    const std::size_t before = text.size();
    text.resize(before + MiB);
    text.resize(before + stream.read_at(before, text.data() + before, MiB));
  }
  std::vector<std::string> paths;
  for (std::size_t at = text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
       at < text.size();) {
    const std::size_t end =
        std::min(nul_ended ? text.find('\0', at) : text.find_first_of("\r\n", at), text.size());
    if (text.find_first_not_of(" \t", at) < end) paths.push_back(text.substr(at, end - at));
    at = end + 1;
  }
  return paths;
}

std::unique_ptr<OpenFile> open_input(const InputFile& input) {
  try {
    const FileStatus expected = input.expected();
    return file_system_of(input.path)->open(input.path, &expected);
  } catch (const IoError& error) {
    if (error.code() != ENOENT) throw;
    throw Fatal(error.what() + std::string("; inputs must stay in place, and every node must "
                                           "see them at the same path"));
  }
}

std::optional<Placement> placement_of(const InputFile& input, std::uint64_t offset) {
  if (input.length != 0) return std::nullopt;  // its offsets are not those of its bytes
  return file_system_of(input.path)->placement(input.path, input.expected(), offset);
}

void fail_changed_input(const std::string& path) {
  throw Fatal("the input " + quote(path) +
              " changed while the job was running; run it again with --overwrite");
}

}  // namespace mr::detail
