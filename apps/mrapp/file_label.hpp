// A file's name for use in a key, behind its number. The members of an archive share one number, so
// their labels start with a NUL and their offset, which keeps them apart and in input order.
#pragma once

#include <endian.h>

#include <cstdint>
#include <mr/task.hpp>
#include <string>
#include <string_view>

namespace mrapp {

// What goes before the name.
inline std::string label_prefix(const mr::MapTask& task) {
  const auto offset = task.member_offset();
  if (!offset) return {};
  const std::uint64_t ordered = htobe64(*offset);
  return '\0' + std::string(reinterpret_cast<const char*>(&ordered), sizeof ordered);
}

// For a field of a line: a tab, a line break or a backslash is escaped with a backslash.
inline std::string escaped_name(std::string_view name) {
  std::string escaped;
  for (const char letter : name) {
    const std::size_t special = std::string_view("\t\n\r\\").find(letter);
    special == std::string_view::npos ? escaped += letter : escaped += {'\\', "tnr\\"[special]};
  }
  return escaped;
}

inline std::string_view name_in_label(std::string_view label) {
  return label.substr(label.starts_with('\0') ? 1 + sizeof(std::uint64_t) : 0);
}

}  // namespace mrapp
