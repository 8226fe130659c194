// The keys of a family's entries, which memcmp puts in order. A row and a qualifier are each
// written as a job's key writes a string.
//
//   row 0                            a delete of the row's whole family
//   row 1 qualifier 0 from until     a delete of a column
//   row 1 qualifier 1 ~time          a cell
//
// So a delete comes before all that it may hide. It hides only what was written before it.
#pragma once

#include "base/fields.hpp"
#include "mr/cells.hpp"
#include "mr/detail/codec.hpp"

namespace mr::detail::tables {

inline constexpr char delete_mark = '\0';
inline constexpr char cell_mark = '\1';
inline constexpr char past_mark = '\2';  // in no key, and so above all that have its prefix

inline void append_key_text(std::string& key, std::string_view text) {
  Encoder<Role::key>(key).visit(text);
}

// The end of the text that starts at `begin`.
inline std::size_t end_of_text(std::string_view key, std::size_t begin) {
  for (; key.at((begin = key.find('\0', begin)) + 1) != '\0'; begin += 2) {
  }
  return begin + 2;
}

inline void decode_key_text(std::string_view encoded, std::string& text) {
  Decoder<Role::key>(encoded).visit(text);
}

inline void append_key_time(std::string& key, Timestamp time) {
  put_number(key, swap_bytes(static_cast<std::uint64_t>(time)));
}
inline Timestamp key_time(std::string_view key, std::size_t at) {
  return static_cast<Timestamp>(swap_bytes(FieldReader(key.substr(at)).number<std::uint64_t>()));
}

inline void append_column_key(std::string& key, std::string_view qualifier) {
  key += cell_mark;
  append_key_text(key, qualifier);
}

// To a key that has its row.
inline void append_cell_key(std::string& key, std::string_view qualifier, Timestamp time) {
  append_column_key(key, qualifier);
  key += cell_mark;
  append_key_time(key, ~time);
}

// The entries of a memtable or an SSTable, in order, with no key twice.
class Source {
 public:
  virtual ~Source() = default;
  // To the first entry at or after the key.
  virtual void seek(std::string_view target) = 0;
  virtual void next() = 0;

  bool done() const { return key.empty(); }

  // They last until it moves.
  std::string_view key;
  std::string_view value;
  std::uint64_t sequence = 0;  // an entry that was written later has a higher one
};

}  // namespace mr::detail::tables
