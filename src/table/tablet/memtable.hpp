#pragma once

#include <random>
#include <span>

#include "base/buffer.hpp"
#include "table/model/mutation.hpp"
#include "table/tablet/keys.hpp"

namespace mr::detail::tables {

// The recent writes of one server, in a skip list that only grows. One thread writes, and any
// number read at the same time, each as of a sequence number.
class MemTable {
 public:
  // Above those of all SSTables.
  static constexpr std::uint64_t least_sequence = std::uint64_t{1} << 32U;

  explicit MemTable(std::uint64_t sequence = least_sequence);

  // The changes must need no reading. `time` is for those that have none.
  void apply(const Schema& schema, const Mutation& mutation, Timestamp time);
  std::uint64_t sequence() const { return sequence_; }
  std::size_t size() const { return size_; }

  // For any thread. It must not outlast the memtable.
  std::unique_ptr<Source> source(FamilyId family, std::uint64_t sequence) const;

 private:
  static constexpr int most_levels = 12;
  struct Node;
  class Iterator;

  void insert(FamilyId family, std::string_view value);
  char* allocate(std::span<char>& room, std::size_t size);
  Node* make_node(int levels, std::size_t key_size);
  // The first at or after this place. `before` gets the node before it on each level.
  Node* find(FamilyId family, std::string_view key, std::uint64_t sequence, Node** before) const;

  // The first is on the heap, so that a small memtable is cheap. Values are apart from the nodes,
  // which a search wants close together.
  std::vector<char> first_block_ = std::vector<char>(1024);
  std::vector<Buffer> blocks_;
  std::span<char> for_nodes_ = first_block_;
  std::span<char> for_values_;
  std::size_t size_ = 0;
  Node* head_;
  std::uint64_t sequence_;
  std::minstd_rand random_;
  std::string key_;
};

}  // namespace mr::detail::tables
