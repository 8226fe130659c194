// `mrapp status`: a job as seen through its files alone.
#pragma once

#include <string>
#include <vector>

namespace mr::detail {

void run_status(const std::string& command, std::vector<std::string> arguments);

}  // namespace mr::detail
