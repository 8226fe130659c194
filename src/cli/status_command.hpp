// `mrapp status`: a job as seen through its files alone.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace mr::detail {

// What to say of a finished job whose files are no longer all in the store; else empty.
std::string loss_of_finished(const std::string& output, const std::string& store);

void run_status(const std::string& command, std::vector<std::string> arguments);

}  // namespace mr::detail
