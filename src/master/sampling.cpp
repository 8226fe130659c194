#include "master/sampling.hpp"

#include "base/buffer.hpp"
#include "sort/collect/range_partition.hpp"

namespace mr::detail {

std::vector<SampleRequest> plan_sample(const JobRecord& record, std::uint64_t memory) {
  // Where neighbouring keys are alike, a window counts for only one. A hundred give parts that are
  // even to within a tenth or so.
  constexpr std::uint64_t windows_per_partition = 100;
  constexpr std::uint64_t most_windows = 4'000'000;
  constexpr std::uint64_t most_in_one_request = 20'000;
  constexpr std::uint64_t in_each_of_many = 2'000;
  const std::uint64_t total = total_size(record.inputs);
  const std::uint64_t windows =
      std::clamp<std::uint64_t>(windows_per_partition * record.reduces, 500, most_windows);
  SampleRequest next{.stretch = total / windows + 1,
                     .allowance = std::max<std::uint64_t>(32 * MiB / windows, 1),
                     .reduces = record.reduces,
                     .delimiter = record.delimiter,
                     .record_size = record.record_size,
                     .memory = memory};
  next.window = std::min(next.stretch, windows == most_in_one_request ? 2 * KiB : KiB);
  const std::uint64_t step =
      next.stretch * (windows <= most_in_one_request ? windows : in_each_of_many);

  std::vector<SampleRequest> requests;
  for (; next.begin < total; next.begin += step) {
    while (next.first_file_start + record.inputs[next.first_file].extent() <= next.begin)
      next.first_file_start += record.inputs[next.first_file++].extent();
    SampleRequest& request = requests.emplace_back(next);
    request.end = std::min(total, next.begin + step);
    auto piece = std::ranges::partition_point(record.pieces, [&](const Piece& each) {
      return std::pair(each.file, each.offset + each.size) <=
             std::pair(next.first_file, next.begin - next.first_file_start);
    });
    std::uint32_t file = next.first_file;
    for (std::uint64_t start = next.first_file_start; start < request.end;
         start += record.inputs[file++].extent()) {
      request.files.push_back(record.inputs[file]);
      for (; piece != record.pieces.end() && piece->file == file &&
             start + piece->offset < request.end;
           ++piece)
        request.pieces.emplace_back(*piece).file -= next.first_file;
    }
  }
  return requests;
}

std::vector<Boundary> sample_boundaries(const JobSpec& job, const JobRecord& record,
                                        const Options& options, std::uint64_t memory,
                                        const Helpers& helpers) {
  if (record.reduces <= 1 || record.pieces.empty()) return {};
  std::vector<Boundary> sample;
  helpers.run(
      plan_sample(record, memory),
      [&](const SampleRequest& request) { return sample_keys(job, options, request); },
      [&](std::vector<Boundary> keys) { std::ranges::move(keys, std::back_inserter(sample)); });
  return choose_boundaries(std::move(sample), record.reduces);
}

}  // namespace mr::detail
