// What the launches found on each node, kept in the store's directory for the commands that run
// away from the nodes. No launch acts on it: the nodes report their replicas afresh to each.
#pragma once

#include <unordered_map>

#include "store/master/catalog.hpp"

namespace mr::detail::chunks {

// Differs for each chunk, and for each version of one that is appended to.
inline std::uint64_t number_of(ChunkId id, const Chunk& chunk) {
  return chunk.version != 0 ? chunk.version : id;
}

struct Inventory {
  struct Node {
    std::vector<std::string> names;  // several, if they share a directory
    bool reached = true;             // by the last launch, to its end
    std::int64_t seen_ns = 0;
    std::uint64_t used = 0;
    std::uint64_t free = 0;
    std::vector<std::uint64_t> replicas;  // the good ones, by number_of()
    MR_FIELDS(names, reached, seen_ns, used, free, replicas)
  };

  std::uint64_t known_below = 0;  // chunks from this number on were written later
  std::vector<Node> nodes;
  MR_FIELDS(known_below, nodes)

  // Adds the nodes of `earlier` that are not among these and have none of the names in `replaced`,
  // with those of their replicas that the catalog's files still need.
  void keep_absent_nodes(Inventory earlier, const std::vector<std::string>& replaced,
                         const Catalog& catalog);
};

std::string inventory_path(const std::string& store);
std::string to_file(const Inventory& inventory);
// Empty if no launch has written one, or it is damaged.
Inventory load_inventory(const std::string& store);

class ReplicaCounts {
 public:
  ReplicaCounts(const Catalog& catalog, const Inventory& inventory);
  // At most as many as it should have, and that many if it is newer than the inventory.
  unsigned of(ChunkId id) const;
  // Those of its worst chunk.
  unsigned of(const FileRecord& file) const;

 private:
  const Catalog& catalog_;
  std::uint64_t known_below_;
  std::unordered_map<std::uint64_t, unsigned> counts_;
};

// Those of `paths` that the store does not have, or has with a chunk that has no replica.
std::vector<std::string> missing_files(const std::string& store,
                                       const std::vector<std::string>& paths);

}  // namespace mr::detail::chunks
