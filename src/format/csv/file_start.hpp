// Finds a file's separator and header from its first rows.
#pragma once

#include <optional>

#include "mr/csv.hpp"

namespace mr::detail {

struct CsvStart {
  CsvHeader header;
  std::size_t size = 0;  // of all before the first row of data
};

// `head` has no byte order mark. Empty if more of the file is needed, which is never so if it
// `is_all`. Throws std::invalid_argument where the file could be read in two ways.
std::optional<CsvStart> read_csv_start(std::string_view head, bool is_all, std::string_view path,
                                       const CsvOptions& options);

}  // namespace mr::detail
