#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/fs/file.hpp"

namespace mr::detail {

using DirectoryFilter = std::function<bool(const std::string& path, const FileStatus& status)>;

// In byte order. Refuses a pattern that matches nothing. ** stands for any number of directories
// that are not hidden and that pass `enters`.
std::vector<std::string> expand_glob(const std::string& pattern, const DirectoryFilter& enters);

}  // namespace mr::detail
