#include "master/indexing.hpp"

#include "base/errors.hpp"
#include "base/stop.hpp"
#include "format/input/file_index.hpp"

namespace mr::detail {
namespace {

constexpr std::uint64_t usual_points = 128;
constexpr std::uint64_t most_points = 100'000;
constexpr std::uint64_t most_gzip_points = 4096;

// Whether so many workers gain more by sharing a file than they lose by decompressing it twice.
bool gains_by_decompressing(const InputFile& file, Compression compression, std::uint64_t total,
                            const IndexingPlan& plan) {
  if (plan.split_size_is_given) return true;
  const std::uint64_t least_workers = compression == Compression::bzip2 ? 3 : 2;
  return plan.workers >= least_workers && estimated_size(file) > total / plan.workers * 3 / 2;
}

// A sample is taken at the access points, and the parts must not depend on the workers. So for a
// range partitioner nothing here does.
std::map<std::uint32_t, FileIndex> choose_files(const JobSpec& job,
                                                const std::vector<InputFile>& files,
                                                Readers& readers, const IndexingPlan& plan) {
  const std::uint64_t total = total_size(files);
  const std::uint64_t estimated_total = estimated_size(files);
  const std::uint64_t usual = std::clamp(total / usual_points, 32 * KiB, 4 * MiB);
  FileIndex::Rules rules{.spacing = std::max(usual, total / most_points),
                         .gzip_spacing = std::max(usual, total / most_gzip_points),
                         .memory = plan.memory};
  std::map<std::uint32_t, FileIndex> indexes;
  for (std::uint32_t number = 0; number < files.size(); ++number) {
    const InputFile& file = files[number];
    const bool is_large = job.by_range ? file.size > std::min(total / 64, 256 * MiB)
                                       : 4 * file.size > plan.split_size;
    if (!is_large || file.size < 2 * rules.spacing) continue;
    const Compression compression = readers.of(file).splittable_compression(file);
    if (compression == Compression::plain) continue;
    rules.may_decompress =
        (job.split_compressed == SplitCompressed::where_it_helps || plan.split_size_is_given) &&
        (job.by_range || gains_by_decompressing(file, compression, estimated_total, plan));
    indexes.try_emplace(number, file, number, compression, rules);
  }
  return indexes;
}

}  // namespace

void index_compressed_inputs(const JobSpec& job, std::vector<InputFile>& files, Readers& readers,
                             const IndexingPlan& plan, const Helpers& helpers) {
  if (job.split_compressed == SplitCompressed::never) return;
  auto indexes = choose_files(job, files, readers, plan);
  const auto stop_if_asked = [] {
    if (stop_request() != StopRequest::no)
      throw Error(Status::stopped, "stopped while it indexed its compressed inputs");
  };
  for (std::vector<IndexRequest> requests;; requests.clear()) {
    for (auto& [number, index] : indexes) index.add_requests(requests);
    if (requests.empty()) break;
    helpers.run(requests, find_access_points, [&](IndexAnswer answer) {
      stop_if_asked();
      FileIndex& index = indexes.at(answer.number);
      index.take(std::move(answer));
    });
  }
  for (const auto& [number, index] : indexes) index.plan_splits(files[number]);
}

void join_indexed_pieces(const JobSpec& job, JobRecord& record) {
  std::vector<Piece> joined;
  for (Piece& piece : record.pieces) {
    if (!joined.empty() && joined.back().task == piece.task && joined.back().file == piece.file &&
        is_indexed(piece, job.inputs[record.inputs[piece.file].input].traits)) {
      joined.back().size += piece.size;
    } else {
      joined.push_back(std::move(piece));
    }
  }
  record.pieces = std::move(joined);
}

}  // namespace mr::detail
