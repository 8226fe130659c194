#pragma once

#include "table/inspect.hpp"

namespace mr::detail {

std::string to_text(const tables::TableUse& use);
std::string to_json(const tables::TableUse& use);

}  // namespace mr::detail
