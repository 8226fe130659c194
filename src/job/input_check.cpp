#include "job/input_check.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <set>
#include <span>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/executor.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"
#include "format/output_names.hpp"
#include "schedule/commands.hpp"

namespace mr::detail {
namespace {

std::size_t count_files(const JobRecord& job) { return job.inputs.size() + job.side_data.size(); }

// The inputs, then the side data.
auto& file_at(auto& job, std::size_t index) {
  return index < job.inputs.size() ? job.inputs[index] : job.side_data[index - job.inputs.size()];
}

struct Change {
  std::size_t file = 0;
  bool proved = false;  // otherwise there is no checksum to compare with
};

using Comparison = std::function<std::optional<Change>()>;

std::optional<Change> compare_in_parallel(const std::vector<Comparison>& comparisons) {
  std::vector<std::optional<Change>> changes(comparisons.size());
  std::atomic<bool> found{false};
  for_each_in_parallel(comparisons.size(), [&](std::size_t index) {
    if (stop_request() != StopRequest::no)
      throw Error(Status::stopped, "stopped while it compared its inputs");
    if (!found && (changes[index] = comparisons[index]())) found = true;
  });
  std::erase(changes, std::nullopt);
  return changes.empty() ? std::nullopt : changes[0];
}

bool reads_the_same(const JobRecord& job, TaskId task, MapDigest digest) {
  const std::span pieces(std::ranges::lower_bound(job.pieces, task, {}, &Piece::task),
                         std::ranges::upper_bound(job.pieces, task, {}, &Piece::task));
  MapDigester digester(true);
  for (const Piece& piece : pieces) {
    const bool is_last = &piece == &pieces.back();
    digester.begin_piece(job.inputs[piece.file], piece, is_last);
    digester.end_piece(is_last ? digest.overrun : 0);
  }
  return digester.digest().checksum == digest.checksum;
}

std::optional<Change> find_change(const JobRecord& job, const InputDigests& digests,
                                  std::set<std::size_t> touched) {
  const auto is_finished = [](const MapDigest& map) {
    return map.checksum != MapDigest::unfinished;
  };
  if (touched.empty() || std::ranges::none_of(digests.maps, is_finished)) return std::nullopt;
  std::vector<Comparison> comparisons;
  for (auto each = touched.begin(); each != touched.end();) {
    const std::size_t file = *each;
    const std::uint64_t whole = digests.files.empty() ? 0 : digests.files.at(file);
    if (whole == 0 && file >= job.inputs.size()) return Change{file};
    each = whole == 0 ? std::next(each) : touched.erase(each);
    if (whole == 0) continue;
    comparisons.emplace_back([&job, file, whole] {
      const bool same = digest_whole_file(file_at(job, file), std::atomic(false)) == whole;
      return same ? std::nullopt : std::optional(Change{file, true});
    });
  }
  TaskId compared = none;
  for (const Piece& piece : job.pieces) {
    const MapDigest digest = digests.maps.at(piece.task);
    if (!touched.contains(piece.file) || !is_finished(digest)) continue;
    if (digest.checksum == MapDigest::unknown) return Change{piece.file};
    if (std::exchange(compared, piece.task) == piece.task) continue;
    comparisons.emplace_back([&job, piece, digest] {
      const bool same = reads_the_same(job, piece.task, digest);
      return same ? std::nullopt : std::optional(Change{piece.file, true});
    });
  }
  return compare_in_parallel(comparisons);
}

std::string describe_change(const JobRecord& job, Change change) {
  return fmt::format("the {} {} {}", change.file < job.inputs.size() ? "input" : "side data",
                     quote(file_at(job, change.file).path),
                     change.proved
                         ? "has other bytes than the job read, with the same size and time"
                         : "was replaced or touched, and the job has no checksum of it");
}

}  // namespace

bool require_same_bytes(JobRecord& job, const InputDigests& digests, const JobRecord& now,
                        const std::string& output) {
  std::set<std::size_t> touched;
  bool any = false;
  for (std::size_t index = 0; index < count_files(job); ++index) {
    const std::int64_t is = file_at(now, index).changed_ns;
    const std::int64_t was = std::exchange(file_at(job, index).changed_ns, is);
    any |= was != is;
    if (was != is && was != 0) touched.insert(index);
  }
  if (const auto change = find_change(job, digests, std::move(touched))) {
    refuse(
        fmt::format("cannot resume the unfinished job in {}: {}; give --overwrite to start again",
                    quote(output), describe_change(job, *change)));
  }
  return any;
}

void require_unchanged_inputs(const JobRecord& job, const InputDigests& digests) {
  std::mutex mutex;
  std::set<std::size_t> touched;
  for_each_in_parallel(count_files(job), [&](std::size_t index) {
    const InputFile& file = file_at(job, index);
    if (file.path.empty() || is_stage_file(file.path)) return;
    const auto status = find_status(file.path);
    if (!status || !file.matches(*status)) fail_changed_input(file.path);
    const std::lock_guard lock(mutex);
    if (file.changed_ns != 0 && file.changed_ns != status->changed_ns) touched.insert(index);
  });
  if (const auto change = find_change(job, digests, std::move(touched))) {
    if (change->proved) fail_changed_input(file_at(job, change->file).path);
    throw Fatal(describe_change(job, *change) + "; run the job again with --overwrite");
  }
}

FileDigester::FileDigester(const JobSpec& spec, const JobRecord& job,
                           std::vector<std::uint64_t> known)
    : digests_(std::move(known)) {
  std::vector<std::size_t> wanted;
  for (std::size_t index = 0; index < count_files(job); ++index) {
    const InputFile& file = file_at(job, index);
    const bool unseen = index >= job.inputs.size() || file.length != 0 ||
                        !spec.inputs[file.input].traits.opens_file;
    if (unseen && file.changed_ns != 0 && (digests_.empty() || digests_.at(index) == 0))
      wanted.push_back(index);
  }
  if (wanted.empty()) return;
  digests_.resize(count_files(job));
  std::ranges::stable_sort(wanted, {}, [&](std::size_t index) { return file_at(job, index).size; });
  thread_ = std::thread([this, &job, wanted = std::move(wanted)] {
    const std::atomic<bool> never(false);
    std::uint64_t cost = 0;
    for (const std::size_t index : wanted) {
      const InputFile& file = file_at(job, index);
      // Workers share its node, and may leave it no time. So a few small files do not give way.
      cost += std::max<std::uint64_t>(file.size, MiB);
      const bool gives_way = cost > 16 * MiB;
      if (gives_way) setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), 19);
      try {
        const auto digest = digest_whole_file(file, gives_way ? cancelled_ : never);
        if (!digest) return;
        if (status_of(file.path).changed_ns != file.changed_ns) continue;
        const std::lock_guard lock(mutex_);
        digests_[index] = *digest;
      } catch (const std::exception&) {
        continue;  // the task that reads it tells why
      }
    }
  });
}

void FileDigester::stop() {
  cancelled_ = true;
  if (thread_.joinable()) thread_.join();
}

std::vector<std::uint64_t> FileDigester::digests() {
  const std::lock_guard lock(mutex_);
  return digests_;
}

}  // namespace mr::detail
