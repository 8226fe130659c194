#include "job/input_locations.hpp"

#include <algorithm>
#include <map>

namespace mr::detail {

InputLocations locate_inputs(const JobSpec& job, const JobRecord& record) {
  std::vector<std::unique_ptr<AnyReader>> readers;
  readers.reserve(job.inputs.size());
  for (const InputSpec& input : job.inputs)
    readers.push_back(input.make_reader ? input.make_reader() : nullptr);
  InputLocations locations;
  std::map<std::string, std::uint32_t> ids;
  std::map<std::uint32_t, std::uint64_t> bytes_on;
  const auto count = [&](const std::vector<std::string>& nodes, std::uint64_t bytes) {
    for (const std::string& node : nodes) {
      const auto [entry, added] = ids.try_emplace(node, ids.size());
      if (added) locations.nodes.push_back(node);
      bytes_on[entry->second] += bytes;
    }
  };
  for (auto piece = record.pieces.begin(); piece != record.pieces.end(); ++piece) {
    InputFile file = record.inputs[piece->file];
    const bool indexed = is_indexed(*piece, job.inputs[file.input].traits);
    const Piece stored = indexed ? stored_share(*piece, file) : *piece;
    if (indexed) file.length = 0;
    std::uint64_t left = stored.size;
    while (const auto placed =
               left > 0 ? placement_of(file, stored.offset + stored.size - left) : std::nullopt) {
      count(placed->nodes, std::min(left, placed->size));
      left -= std::min(left, placed->size);
    }
    if (const auto& reader = readers[file.input]; reader && left == stored.size)
      count(reader->preferred_nodes(file.path, stored.offset, stored.size), stored.size);
    const bool ends_task = piece + 1 == record.pieces.end() || (piece + 1)->task != piece->task;
    if (!ends_task || bytes_on.empty()) continue;
    locations.of_task.resize(record.maps);
    const std::uint64_t most =
        std::ranges::max_element(bytes_on, {}, [](auto& entry) { return entry.second; })->second;
    for (const auto& [node, bytes] : std::exchange(bytes_on, {})) {
      if (bytes >= most - most / 20) locations.of_task[piece->task].push_back(node);
    }
  }
  return locations;
}

}  // namespace mr::detail
