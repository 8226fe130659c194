#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "job/messages.hpp"

namespace mr::detail {

// Appends map outputs to `pack`, and reports each batch once it is synced, so that a copy that is
// cut short keeps what it finished. Those already under `shared` are synced where they are.
void save_outputs(const LocatedOutputs& outputs, const std::string& pack, const std::string& shared,
                  const std::atomic<bool>& cancelled,
                  const std::function<void(message::Saved)>& report) noexcept;

}  // namespace mr::detail
