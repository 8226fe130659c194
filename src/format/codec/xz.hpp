#pragma once

#include <vector>

#include "base/fs/file_system.hpp"
#include "format/codec/compression.hpp"

namespace mr::detail {

// For one stream of xz or lzma.
std::unique_ptr<Codec> make_unxz(Compression compression, std::size_t memory);
std::unique_ptr<Codec> resume_unxz(const AccessPoint& point, std::size_t memory);

// A point at each block, and one at the file's end. None if its indexes cannot be read.
std::vector<AccessPoint> read_xz_index(const OpenFile& file, std::uint64_t size);

}  // namespace mr::detail
