#include "table/tablet/memtable.hpp"

#include <atomic>

namespace mr::detail::tables {

// Its links lie before it, the lowest last, and its key after it.
struct MemTable::Node {
  std::string_view value;
  std::uint64_t sequence = 0;
  FamilyId family = 0;
  std::size_t key_size = 0;

  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }
  std::atomic<Node*>& link(int level) {
    return reinterpret_cast<std::atomic<Node*>*>(this)[-1 - level];
  }
  Node* next(int level) { return link(level).load(std::memory_order_acquire); }
};

class MemTable::Iterator final : public Source {
 public:
  Iterator(const MemTable& table, FamilyId family, std::uint64_t newest)
      : table_(table), family_(family), newest_(newest) {}

  void seek(std::string_view target) override {
    settle(table_.find(family_, target, newest_, nullptr));
  }
  void next() override {
    Node* const next = node_->next(0);
    const bool overwritten = next != nullptr && next->family == family_ && next->key() == key;
    settle(overwritten ? table_.find(family_, key, 0, nullptr) : next);
  }

 private:
  void settle(Node* node) {
    while (node != nullptr && node->family == family_ && node->sequence > newest_)
      node = node->next(0);
    key = {};
    if (node == nullptr || node->family != family_) return;
    node_ = node;
    key = node->key();
    value = node->value;
    sequence = node->sequence;
  }

  const MemTable& table_;
  const FamilyId family_;
  const std::uint64_t newest_;
  Node* node_ = nullptr;
};

MemTable::MemTable(std::uint64_t sequence)
    : head_(make_node(most_levels, 0)), sequence_(sequence) {}

std::unique_ptr<Source> MemTable::source(FamilyId family, std::uint64_t sequence) const {
  return std::make_unique<Iterator>(*this, family, sequence);
}

// Large blocks have huge pages, and only what is touched of one counts.
char* MemTable::allocate(std::span<char>& room, std::size_t size) {
  size = (size + alignof(Node) - 1) / alignof(Node) * alignof(Node);
  if (size > room.size()) {
    const Buffer& block =
        blocks_.emplace_back(std::max(size, std::clamp(size_, 256 * KiB, 32 * MiB)));
    room = {block.data(), block.size()};
  }
  size_ += size;
  return std::exchange(room, room.subspan(size)).data();
}

MemTable::Node* MemTable::make_node(int levels, std::size_t key_size) {
  auto* const links = reinterpret_cast<std::atomic<Node*>*>(
      allocate(for_nodes_, levels * sizeof(std::atomic<Node*>) + sizeof(Node) + key_size));
  std::uninitialized_value_construct_n(links, levels);
  return new (links + levels) Node{.key_size = key_size};
}

MemTable::Node* MemTable::find(FamilyId family, std::string_view key, std::uint64_t sequence,
                               Node** before) const {
  const auto is_earlier = [&](const Node& node) {
    if (node.family != family) return node.family < family;
    const int order = node.key().compare(key);
    return order != 0 ? order < 0 : node.sequence > sequence;
  };
  Node* node = head_;
  Node* later = nullptr;
  for (int level = most_levels - 1; level >= 0; --level) {
    Node* next = nullptr;
    while ((next = node->next(level)) != later && is_earlier(*next)) node = next;
    later = next;
    if (before != nullptr) before[level] = node;
  }
  return later;
}

void MemTable::insert(FamilyId family, std::string_view value) {
  int levels = 1;
  while (levels < most_levels && random_() % 4 == 0) ++levels;
  Node* const node = make_node(levels, key_.size());
  char* const bytes = allocate(value.size() <= 64 ? for_nodes_ : for_values_, value.size());
  *node = {{bytes, value.copy(bytes, value.size())},
           ++sequence_,
           family,
           key_.copy(reinterpret_cast<char*>(node + 1), key_.size())};
  std::array<Node*, most_levels> before{};
  find(family, key_, sequence_, before.data());
  for (int level = 0; level < levels; ++level) {
    node->link(level).store(before[level]->next(level), std::memory_order_relaxed);
    before[level]->link(level).store(node, std::memory_order_release);
  }
}

void MemTable::apply(const Schema& schema, const Mutation& mutation, Timestamp time) {
  key_.clear();
  append_key_text(key_, mutation.row);
  const std::size_t row_size = key_.size();
  for (FieldReader fields(mutation.changes); !fields.done(); key_.resize(row_size)) {
    const Change change = Change::read(fields);
    if (change.kind == Change::Kind::set) {
      append_cell_key(key_, change.qualifier(), change.time == current_time ? time : change.time);
      insert(schema.family_of(change.column).id, change.value);
    } else if (change.kind == Change::Kind::delete_column) {
      append_column_key(key_, change.qualifier());
      key_ += delete_mark;
      append_key_time(key_, change.time);
      append_key_time(key_, change.until());
      insert(schema.family_of(change.column).id, {});
    } else {
      key_ += delete_mark;
      for (const FamilySchema& family : schema.families) {
        if (change.kind == Change::Kind::delete_row || family.rules.name == change.column)
          insert(family.id, {});
      }
    }
  }
}

}  // namespace mr::detail::tables
