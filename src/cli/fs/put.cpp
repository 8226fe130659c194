// Files gather outside the store's root, a chunk at a time, which is how a put resumes. They then
// take their place by renames: a new directory in one.
#include <fmt/format.h>

#include <deque>
#include <filesystem>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/fs/transfers.hpp"
#include "cli/fs/verbs.hpp"
#include "format/input/input.hpp"
#include "format/output_names.hpp"

namespace mr::detail::fs {
namespace {

using namespace chunks;

// How far the clock of a source's file server may be behind that of rank 0.
constexpr std::int64_t clock_skew_ns = 300'000'000'000;

// By path.
std::map<std::string, Entry> files_below(Client& client, const std::string& path) {
  std::map<std::string, Entry> files;
  if (!client.channel().ask_master(of_master::Find{path})) return files;
  for (Entry& entry : client.channel().ask_master(of_master::List{path, true}))
    files[entry.path] = entry;
  return files;
}

void tell_of_empty_directories(const std::string& source, Console& console) {
  namespace stdfs = std::filesystem;
  std::vector<std::string> empty;
  std::error_code error;
  if (stdfs::is_empty(source, error)) empty.push_back(source);
  for (stdfs::recursive_directory_iterator entry(source, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->is_symlink(error) && entry->is_directory(error) && stdfs::is_empty(*entry, error))
      empty.push_back(entry->path());
  }
  if (empty.empty()) return;
  console.warn(fmt::format(
      "the store keeps no empty directory, so {} {} left out", quote(std::ranges::min(empty)),
      empty.size() == 1 ? "is" : fmt::format("and {} more are", empty.size() - 1)));
}

// One source on its way to `target`.
class Upload {
 public:
  Upload(const FsCommand& command, Client& client, const std::string& source, std::string target)
      : command_(command),
        client_(client),
        target_(std::move(target)),
        staging_(staging_of(target_)),
        sources_(list_all_files(source)),
        prefix_size_(source.size()) {}

  // What is to be copied goes to `batches`; some of it only when `comparisons` has run.
  void plan(Batches& batches, Comparisons& comparisons) {
    for (std::size_t slash = target_.size();
         slash > 0 && (slash = target_.rfind('/', slash - 1)) > 0;) {
      const auto above = client_.find_status(target_.substr(0, slash));
      if (above && above->kind != FileStatus::Kind::directory)
        refuse_file(target_.substr(0, slash));
    }
    present_ = files_below(client_, target_);
    staged_ = files_below(client_, staging_);
    for (const InputFile& file : sources_) {
      const std::string below = store_path('/' + file.path.substr(prefix_size_));
      const std::string path = store_path(target_ + below);
      const Transfer whole{std::filesystem::absolute(file.path),
                           staging_ + "/tree" + below,
                           0,
                           0,
                           file.size,
                           file.modified_ns};
      batches.count_file(file.size);
      make_room_for(path);
      if (const auto there = present_.find(path); there != present_.end() && !command_.overwrite) {
        const auto refuse_other = [path] {
          refuse(quote(store_name(path)) +
                 " exists, and is not this file; give --overwrite to replace it");
        };
        if (there->second.size != file.size || there->second.modified_ns != file.modified_ns)
          refuse_other();
        if (there->second.whole)
          compare_if_changed(there->second, whole, comparisons, refuse_other);
        if (serves(there->second, whole, file.size)) continue;
      }
      renames_.push_back({whole.stored, path});
      if (const auto staged = claim_staged(whole, file.size)) {
        compare_if_changed(*staged, whole, comparisons,
                           [this, whole, &batches] { plan_pieces(whole, batches); });
      } else {
        plan_pieces(whole, batches);
      }
    }
  }

  // What is left is of an earlier version of the source.
  void remove_unclaimed() {
    std::vector<Operation> removals;
    for (const auto& [path, entry] : staged_) removals.emplace_back(op::Remove{path});
    client_.change(std::move(removals));
  }

  void finish() {
    client_.change(std::move(joins_));
    std::stable_partition(renames_.begin(), renames_.end(),
                          [](auto& each) { return last_name(each.path) != success_name; });
    if (present_.empty() && !target_.empty() && !renames_.empty())
      renames_ = {{staging_ + "/tree", target_}};
    std::vector<Operation> changes;
    for (const std::string& path : in_the_way_) changes.emplace_back(op::Remove{path});
    changes.insert(changes.end(), renames_.begin(), renames_.end());
    client_.change(std::move(changes));
  }

  // If the store itself has failed, `fs df` tells of what is left.
  void abandon() { client_.channel().exchange(0, of_master::Change{op::Remove{staging_}}); }

 private:
  [[noreturn]] static void refuse_file(const std::string& path, const char* advice = "") {
    refuse(quote(store_name(path)) + " is a file, and not a directory" + advice);
  }

  void make_room_for(const std::string& path) {
    if (const auto next = present_.lower_bound(path + '/');
        next != present_.end() && is_below(next->first, path)) {
      refuse(quote(store_name(path)) + " is a directory, and not a file; remove it first");
    }
    for (std::size_t slash = target_.size(); slash < path.size();
         slash = path.find('/', slash + 1)) {
      const std::string above = path.substr(0, slash);
      if (!present_.contains(above)) continue;
      if (above == target_) refuse_file(above);
      if (!command_.overwrite) refuse_file(above, "; give --overwrite to replace it");
      in_the_way_.insert(above);
    }
  }

  bool serves(const Entry& entry, const Transfer& transfer, std::uint64_t size) const {
    return entry.whole && entry.size == size && entry.modified_ns == transfer.modified_ns &&
           (command_.replicas == 0 || entry.replicas == command_.replicas);
  }

  // A file's size and time can be kept, but not the time of its last change. Without that test a
  // put of what is there already would read it all again.
  static void compare_if_changed(const Entry& entry, Transfer whole, Comparisons& comparisons,
                                 std::function<void()> if_different) {
    if (status_of(whole.local).changed_ns + clock_skew_ns < entry.stored_ns) return;
    whole.stored = entry.path;
    comparisons.add(whole, std::move(if_different));
  }

  std::optional<Entry> claim_staged(const Transfer& transfer, std::uint64_t size) {
    const auto staged = staged_.find(transfer.stored);
    if (staged == staged_.end() || !serves(staged->second, transfer, size)) return std::nullopt;
    return staged_.extract(staged).mapped();
  }

  void plan_pieces(const Transfer& whole, Batches& batches) {
    auto pieces = batches.cut(whole);
    if (pieces.size() == 1) return batches.add(std::move(pieces[0]));
    const std::int64_t changed_ns = status_of(whole.local).changed_ns;
    const std::string stamp = stamp_of(whole.stored, whole.file_size, changed_ns);
    op::Join join{{}, whole.stored};
    for (Transfer& piece : pieces) {
      piece.stored = fmt::format("{}/{}-{}", staging_, stamp, piece.offset);
      piece.changed_ns = changed_ns;
      join.sources.push_back(piece.stored);
      if (!claim_staged(piece, piece.size)) batches.add(std::move(piece));
    }
    joins_.emplace_back(std::move(join));
  }

  const FsCommand& command_;
  Client& client_;
  std::string target_;
  std::string staging_;
  std::vector<InputFile> sources_;
  std::size_t prefix_size_;
  std::map<std::string, Entry> present_;
  std::map<std::string, Entry> staged_;
  std::set<std::string> in_the_way_;  // files where the source has directories
  std::vector<Operation> joins_;
  std::vector<op::Rename> renames_;
};

}  // namespace

void put(const FsCommand& command, Client& client, Console& console) {
  const std::string target = store_path(command.paths.back());
  const auto there = client.find_status(target);
  Batches batches(client);
  Comparisons comparisons(client);
  std::deque<Upload> uploads;
  std::set<std::string> targets;
  try {
    for (std::size_t index = 0; index + 1 < command.paths.size(); ++index) {
      const std::string& source = command.paths[index];
      if (in_store(source)) refuse("put copies into the store, and " + quote(source) + " is in it");
      const bool is_directory = status_of(source).kind == FileStatus::Kind::directory;
      const bool inside =
          goes_inside(command, is_directory, there && there->kind == FileStatus::Kind::directory);
      const auto own =
          (std::filesystem::absolute(source) / "").lexically_normal().parent_path().filename();
      const std::string path = inside ? store_path(join(target, own.string())) : target;
      if (!targets.insert(path).second)
        refuse("two sources would become " + quote(store_name(path)));
      uploads.emplace_back(command, client, source, path).plan(batches, comparisons);
      if (is_directory) tell_of_empty_directories(source, console);
    }
    comparisons.run(console);
  } catch (const IoError& error) {
    refuse(error.what());
  }
  try {
    for (Upload& upload : uploads) upload.remove_unclaimed();
    run_transfers(client, console, batches.take(TransferRequest::Kind::put, command.replicas));
    for (Upload& upload : uploads) upload.finish();
  } catch (...) {
    if (current_error().status() == Status::stopped) throw;
    for (Upload& upload : uploads) upload.abandon();
    throw;
  }
  console.inform(batches.summary());
}

}  // namespace mr::detail::fs
