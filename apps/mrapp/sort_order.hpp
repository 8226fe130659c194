// The order that `sort` makes and `validate` checks.
#pragma once

#include <cstdint>
#include <mr/mapreduce.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mrapp {

struct OrderOptions {
  std::string separator;
  std::vector<std::string> keys;
  bool numeric = false;
  bool general_numeric = false;
  bool fold_case = false;
  bool stable = false;
  bool reverse = false;
  bool skip_blanks = false;
  bool unique = false;
  std::uint64_t key_size = 0;

  void add_to(mr::Job<>& job);
};

class SortOrder {
 public:
  // Throws std::invalid_argument.
  SortOrder(const OrderOptions& order, const mr::Options& options);

  // Whether key_of() is always the start of the record.
  bool key_is_prefix() const { return fields_.empty(); }
  // Bytes whose order is that of the records. They last until the next call.
  std::string_view key_of(std::string_view record) {
    return key_is_prefix() ? record.substr(0, key_size_) : encode(record.substr(0, key_size_));
  }

 private:
  struct Edge {
    std::size_t field = 1;  // both count from 1
    std::size_t character = 0;
    bool skip_blanks = false;
  };
  struct Field {
    Edge first;
    std::optional<Edge> last;
    bool numeric = false;
    bool general_numeric = false;
    bool fold_case = false;
    bool reverse = false;
  };

  static Field parse_key(const std::string& text, const OrderOptions& order);
  std::size_t field_end(std::string_view record, std::size_t start) const;
  std::size_t field_start(std::string_view record, std::size_t field) const;
  std::string_view extract(std::string_view record, const Field& field) const;
  std::string_view encode(std::string_view record);

  std::size_t key_size_;
  std::optional<char> separator_;
  std::vector<Field> fields_;
  std::string key_;
  std::string folded_;
};

}  // namespace mrapp
