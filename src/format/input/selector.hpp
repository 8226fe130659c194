#pragma once

#include <string>

namespace mr::detail {

// Turns the input a.h5:x,y into a.h5:/x,/y, if only the part before the colon names any file.
std::string with_rooted_selector(const std::string& pattern);

}  // namespace mr::detail
