#include "base/checksum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace mr::detail {

std::uint64_t checksum(std::string_view bytes) {
  return XXH3_64bits(bytes.empty() ? "" : bytes.data(), bytes.size());
}

std::uint64_t checksum_joined(std::initializer_list<std::string_view> pieces) {
  RunningChecksum sum;
  for (const auto piece : pieces) sum.add(piece);
  return sum.value();
}

}  // namespace mr::detail
