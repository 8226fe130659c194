#include "store/master/inventory.hpp"

#include <algorithm>
#include <set>

#include "base/checksum.hpp"
#include "base/fs/file.hpp"
#include "store/master/metadata_files.hpp"
#include "store/paths.hpp"

namespace mr::detail::chunks {
namespace {

constexpr std::string_view inventory_header = "mrapp store inventory 1\n";

}  // namespace

void Inventory::keep_absent_nodes(Inventory earlier, const std::vector<std::string>& replaced,
                                  const Catalog& catalog) {
  std::set<std::string> present(replaced.begin(), replaced.end());
  for (const Node& node : nodes) present.insert(node.names.begin(), node.names.end());
  std::erase_if(earlier.nodes, [&](const Node& node) {
    return std::ranges::any_of(node.names, [&](auto& name) { return present.contains(name); });
  });
  if (earlier.nodes.empty()) return;
  // A replica that has been made again elsewhere is forgotten, and so in the end is a dead node.
  const ReplicaCounts counts(catalog, *this);
  std::unordered_map<std::uint64_t, std::uint32_t> needed;  // to their lengths
  for (const auto& [id, chunk] : catalog.chunks) {
    if (counts.of(id) < chunk.wanted) needed[number_of(id, chunk)] = chunk.length;
  }
  for (Node& node : earlier.nodes) {
    std::erase_if(node.replicas, [&](std::uint64_t number) { return !needed.contains(number); });
    node.reached = false;
    node.used = 0;
    for (const std::uint64_t number : node.replicas) node.used += needed[number];
    if (!node.replicas.empty()) nodes.push_back(std::move(node));
  }
}

std::string inventory_path(const std::string& store) { return join(store, "inventory"); }

std::string to_file(const Inventory& inventory) {
  const std::string bytes = to_bytes(inventory);
  return std::string(inventory_header) + to_bytes(checksum(bytes)) + bytes;
}

Inventory load_inventory(const std::string& store) {
  const std::string file = read_file_if_there(inventory_path(store));
  constexpr std::size_t start = inventory_header.size() + sizeof(std::uint64_t);
  if (file.size() < start || !file.starts_with(inventory_header)) return {};
  const std::string_view bytes = std::string_view(file).substr(start);
  if (checksum(bytes) != load<std::uint64_t>(file.data() + inventory_header.size())) return {};
  return from_bytes<Inventory>(bytes);
}

ReplicaCounts::ReplicaCounts(const Catalog& catalog, const Inventory& inventory)
    : catalog_(catalog), known_below_(inventory.known_below) {
  counts_.reserve(catalog.chunks.size());
  for (const Inventory::Node& node : inventory.nodes) {
    for (const std::uint64_t number : node.replicas) ++counts_[number];
  }
}

unsigned ReplicaCounts::of(ChunkId id) const {
  const Chunk& chunk = catalog_.chunks.at(id);
  const std::uint64_t number = number_of(id, chunk);
  if (number >= known_below_) return chunk.wanted;
  const auto found = counts_.find(number);
  return found == counts_.end() ? 0 : std::min<unsigned>(found->second, chunk.wanted);
}

unsigned ReplicaCounts::of(const FileRecord& file) const {
  unsigned least = file.replicas;
  for (const ChunkId id : file.chunks) least = std::min(least, of(id));
  return least;
}

std::vector<std::string> missing_files(const std::string& store,
                                       const std::vector<std::string>& paths) {
  const Catalog catalog = peek_at_metadata(store).catalog;
  const ReplicaCounts counts(catalog, load_inventory(store));
  std::vector<std::string> missing;
  for (const std::string& path : paths) {
    const auto file = catalog.files.find(store_path(path));
    if (file == catalog.files.end() || counts.of(file->second) == 0) missing.push_back(path);
  }
  return missing;
}

}  // namespace mr::detail::chunks
