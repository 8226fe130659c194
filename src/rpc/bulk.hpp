#pragma once

#include <memory>
#include <string>

namespace mr::detail {

// File data, which travels beside a request or a reply without being copied.
using Bulk = std::shared_ptr<const std::string>;

// A string with at least this capacity, and any size and bytes. A few large ones are used again and
// again, since touching fresh memory costs more than filling it.
std::shared_ptr<std::string> recycled_bulk(std::size_t capacity);

inline std::shared_ptr<std::string> empty_bulk(std::size_t capacity) {
  auto bulk = recycled_bulk(capacity);
  bulk->clear();
  return bulk;
}

}  // namespace mr::detail
