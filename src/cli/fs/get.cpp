// Files gather in a hidden directory, each beside a list of its chunks that are synced, which is
// how a get resumes. They then take their place by renames: a new directory in one.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <deque>
#include <filesystem>
#include <sstream>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/fs/transfers.hpp"
#include "cli/fs/verbs.hpp"
#include "format/output_names.hpp"

namespace mr::detail::fs {
namespace {

using namespace chunks;

constexpr const char* list_suffix = ".done";

bool is_directory(const std::string& path) {
  const auto status = find_status(path);
  return status && status->kind == FileStatus::Kind::directory;
}

void set_modified(const std::string& path, std::int64_t modified_ns) {
  constexpr std::int64_t billion = 1'000'000'000;
  const std::int64_t fraction = (modified_ns % billion + billion) % billion;
  // Some FUSE file systems ignore one time without the other.
  const std::array<timespec, 2> times{
      {{0, UTIME_NOW}, {(modified_ns - fraction) / billion, fraction}}};
  if (utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0) throw IoError("write", path, errno);
}

// What `get` writes is private, and so are the names.
void make_private_directories(const std::string& path) {
  if (exists(path)) return;
  make_private_directories(parent_of(path));
  make_directory(path, 0700);
}

// One path of the store on its way to `target`.
class Download {
 public:
  Download(Client& client, std::string source, std::string target)
      : source_(std::move(source)),
        target_(std::move(target)),
        merges_(is_directory(target_)),
        tag_(fmt::format("mrapp-{:016x}", checksum(to_bytes(std::tuple(client.layout().config.id,
                                                                       source_, target_))))),
        entries_(client.channel().ask_master(of_master::List{source_, true})) {}

  void choose_files(bool overwrite, Comparisons& comparisons) {
    std::vector<std::string> lost;
    std::set<std::string> looked_at{target_, parent_of(target_)};
    for (const Entry& entry : entries_) {
      const std::string path = target_ + entry.path.substr(source_.size());
      const auto refuse_other = [](const std::string& other) {
        refuse(quote(other) +
               " exists, and is not what the store has; give --overwrite to replace a file");
      };
      for (auto above = parent_of(path); merges_ && looked_at.insert(above).second;
           above = parent_of(above)) {
        if (!exists(above) || is_directory(above)) continue;
        if (!overwrite) refuse_other(above);
        in_the_way_.push_back(above);
      }
      const auto there = find_status(path);
      // Some file systems keep only whole seconds.
      if (there && there->kind == FileStatus::Kind::regular && there->size == entry.size &&
          !overwrite &&
          (there->modified_ns == entry.modified_ns ||
           there->modified_ns == entry.modified_ns / 1'000'000'000 * 1'000'000'000)) {
        if (entry.whole) comparisons.add(whole(path, entry), [=] { refuse_other(path); });
        continue;
      }
      if (there && (!overwrite || there->kind != FileStatus::Kind::regular)) refuse_other(path);
      if (!entry.whole) lost.push_back(store_name(entry.path));
      wanted_.push_back(entry);
    }
    if (!lost.empty()) throw Error(Status::failed, lost_files_message(lost));
  }

  void plan(Batches& batches) {
    for (const Entry& entry : entries_) batches.count_file(entry.size);
    for (unsigned number = 0; staging_.empty() || !may_stage_in(staging_); ++number) {
      staging_ =
          join(merges_ ? target_ : parent_of(target_), fmt::format(".{}-{}.get", tag_, number));
    }
    if (wanted_.empty()) return;
    make_directories(parent_of(staging_));
    make_private_directory(staging_);
    for (const Entry& entry : wanted_) {
      const std::string staged = staged_path(entry);
      if (!exists(staged)) {
        try_remove(staged + list_suffix);
        File::create(staged, 0600).close();
      }
      // Each offset is between brackets, so a line that was cut short matches none.
      std::istringstream list(read_file_if_there(staged + list_suffix));
      const std::set<std::string> done{std::istream_iterator<std::string>(list), {}};
      for (Transfer& piece : batches.cut(whole(staged, entry))) {
        if (!done.contains(fmt::format("[{}]", piece.offset))) batches.add(std::move(piece));
      }
    }
  }

  void finish() {
    if (wanted_.empty()) return remove_tree(staging_);
    std::stable_partition(wanted_.begin(), wanted_.end(),
                          [](auto& each) { return last_name(each.path) != success_name; });
    const std::string root = merges_ ? target_ : join(staging_, tag_ + "-tree");
    if (!merges_) remove_tree(root);
    for (const std::string& path : in_the_way_) try_remove(path);
    std::set<std::string> directories{parent_of(root)};
    for (const Entry& entry : wanted_) {
      const std::string path = root + entry.path.substr(source_.size());
      for (auto above = parent_of(path); directories.insert(above).second; above = parent_of(above))
        make_private_directories(above);
      set_modified(staged_path(entry), entry.modified_ns);
      rename_path(staged_path(entry), path);
    }
    directories.erase(parent_of(root));
    for (const std::string& directory : directories) sync_directory(directory);
    if (!merges_) {
      rename_path(root, target_);
      sync_directory(parent_of(target_));
    }
    remove_tree(staging_);
  }

 private:
  static Transfer whole(const std::string& local, const Entry& entry) {
    return {local, entry.path, 0, 0, entry.size, entry.modified_ns, entry.stored_ns};
  }

  // The time of storing tells a file from one that replaced it with the same size and time.
  std::string staged_path(const Entry& entry) const {
    return join(staging_,
                fmt::format("{}-{}-{:x}", tag_, stamp_of(entry.path, entry.size, entry.modified_ns),
                            entry.stored_ns));
  }

  // It is removed at the end, so all that is in it must be this very get's.
  bool may_stage_in(const std::string& directory) const {
    const std::string namesake = join(source_, last_name(directory));
    if (merges_ && std::ranges::any_of(entries_, [&](const Entry& entry) {
          return entry.path == namesake || is_below(entry.path, namesake);
        })) {
      return false;
    }
    if (std::filesystem::is_symlink(directory)) return false;
    return !exists(directory) ||
           (is_directory(directory) &&
            std::ranges::all_of(list_directory(directory), [&](const std::string& name) {
              return name.starts_with(tag_) || name.starts_with(".nfs");
            }));
  }

  std::string source_;
  std::string target_;
  bool merges_;
  std::string tag_;  // starts the name of all that it stages
  std::string staging_;
  std::vector<Entry> entries_;
  std::vector<Entry> wanted_;
  std::vector<std::string> in_the_way_;  // files where the source has directories
};

}  // namespace

void get(const FsCommand& command, Client& client, Console& console) {
  Batches batches(client);
  if (in_store(command.paths.back()))
    refuse("get copies out of the store, and " + quote(command.paths.back()) + " is in it");
  const std::string target =
      (std::filesystem::absolute(command.paths.back()) / "").lexically_normal().parent_path();
  Comparisons comparisons(client);
  std::deque<Download> downloads;
  std::set<std::string> targets;
  for (std::size_t index = 0; index + 1 < command.paths.size(); ++index) {
    const std::string source = store_path(command.paths[index]);
    const auto entry = client.channel().ask_master(of_master::Find{source});
    if (!entry) fail_absent(source);
    const bool inside =
        !source.empty() && goes_inside(command, entry->directory, is_directory(target));
    const std::string path = inside ? join(target, last_name(source)) : target;
    if (!targets.insert(path).second) refuse("two sources would become " + quote(path));
    if (entry->directory && exists(path) && !is_directory(path)) refuse(quote(path) + " is a file");
    downloads.emplace_back(client, source, path).choose_files(command.overwrite, comparisons);
  }
  comparisons.run(console);
  for (Download& download : downloads) download.plan(batches);
  run_transfers(client, console, batches.take(TransferRequest::Kind::get), [](auto& done, auto&) {
    for (const Transfer& transfer : done.transfers)
      File::append(transfer.local + list_suffix).write(fmt::format("\n[{}]", transfer.offset));
  });
  for (Download& download : downloads) download.finish();
  console.inform(batches.summary());
}

}  // namespace mr::detail::fs
