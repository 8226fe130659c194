// The store's checkpoints and logs as files. See docs/formats.md.
#pragma once

#include "store/master/log.hpp"

namespace mr::detail::chunks {

inline constexpr std::string_view checkpoint_prefix = "checkpoint-";
inline constexpr std::string_view log_prefix = "log-";

// A checkpoint is named for the last frame that it holds, and a log for its first.
std::string checkpoint_path(const std::string& store, std::uint64_t sequence);
std::string log_path(const std::string& store, std::uint64_t sequence);
// Ascending.
std::vector<std::uint64_t> sequences_of(const std::string& store, std::string_view prefix);

std::string to_checkpoint(const Catalog& catalog, std::uint64_t sequence);

// Refuses a directory that is no store.
void require_store(const std::string& store);
Metadata load_metadata(const std::string& store);
// For one who does not own the store, and so may see its files change. Refuses damage.
Metadata peek_at_metadata(const std::string& store);
[[noreturn]] void refuse_damaged(const Metadata& metadata);

void create_store(const std::string& store, Config config);

}  // namespace mr::detail::chunks
