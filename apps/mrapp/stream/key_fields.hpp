// Hadoop's partitioners and its KeyFieldBasedComparator.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mrapp {

class KeyFields {
 public:
  // `options` is such as "-k1,1 -k2,2nr". Throws std::invalid_argument.
  KeyFields(const std::string& options, std::string separator);

  bool empty() const { return keys_.empty(); }
  // As KeyFieldBasedPartitioner.
  std::uint32_t hash(std::string_view key) const;
  // Appends bytes whose order is the comparator's.
  void append_order(std::string_view key, std::string& order) const;

 private:
  struct Key {
    std::size_t first_field = 1;
    std::size_t first_character = 1;
    std::size_t last_field = 0;  // 0 for the end of the key
    std::size_t last_character = 0;
    bool numeric = false;
    bool reverse = false;
  };

  std::size_t field_start(std::string_view key, std::size_t field) const;
  std::optional<std::string_view> extract(std::string_view key, const Key& spec) const;

  std::vector<Key> keys_;
  std::string separator_;
};

// As Java: h = 31 h + byte, with signed bytes.
inline std::uint32_t java_hash(std::string_view bytes, std::uint32_t hash) {
  const auto add = [](std::uint32_t sum, std::string_view piece) {
    for (const char byte : piece)
      sum = 31 * sum + static_cast<std::uint32_t>(static_cast<signed char>(byte));
    return sum;
  };
  // The sums of four bytes do not wait for each other.
  for (; bytes.size() >= 4; bytes.remove_prefix(4))
    hash = hash * (31 * 31 * 31 * 31) + add(0, {bytes.data(), 4});
  return add(hash, bytes);
}

}  // namespace mrapp
