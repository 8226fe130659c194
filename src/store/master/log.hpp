// The bytes of the store's log. See docs/formats.md.
#pragma once

#include "store/master/catalog.hpp"

namespace mr::detail::chunks {

inline constexpr std::string_view log_header = "mrapp store log 1\n";

std::string to_frame(std::uint64_t sequence, const std::vector<Operation>& operations);
// Of operations that are encoded already.
std::string frame_of_bytes(std::uint64_t sequence, std::string_view operations);

struct Metadata {
  Catalog catalog;
  std::uint64_t sequence = 0;
  std::uint64_t checkpoint = 0;    // the one that it was loaded from
  std::uint64_t logged_bytes = 0;  // since then
  std::vector<std::string> notices;
  std::string damage;  // why the catalog ends before the logs do, if it does
};

// Applies the frames of `log` that follow the metadata and are before `end`: a launch that was
// taken over may have added a frame at `end`, which was never acknowledged. `path` is for messages.
void replay(std::string_view log, const std::string& path, std::uint64_t end, Metadata& metadata);

}  // namespace mr::detail::chunks
