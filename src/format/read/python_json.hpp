// Python writes values that strict JSON, or the parser, lacks: NaN, Infinity, integers past 64 bits
// and lone surrogates. They pass through the parser inside strings, each behind a NUL.
#pragma once

#include <string>
#include <string_view>

#include "mr/formats.hpp"

namespace mr::detail {

// Sets `strict` to the document with those values wrapped. What is malformed stays so.
void wrap_python_values(std::string_view document, std::string& strict);

// The value that a decoded string of such a document stands for. It may point into `storage`.
Json::Field unwrap_string(std::string_view decoded, std::string& storage);

// Compact JSON from such a document, with the values as they were written.
std::string unwrap_json(std::string_view compact);

}  // namespace mr::detail
