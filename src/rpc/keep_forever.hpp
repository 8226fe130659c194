#pragma once

#include <memory>
#include <vector>

namespace mr::detail {

// For memory that something beyond recall may still use: a request to a dead rank cannot be
// cancelled, nor can a crashed thread be joined. Main thread only.
inline void keep_forever(std::shared_ptr<void> object) {
  static auto* const kept = new std::vector<std::shared_ptr<void>>;
  kept->push_back(std::move(object));
}

}  // namespace mr::detail
