// Each runs on rank 0.
#pragma once

#include "cli/fs/command.hpp"
#include "status/console.hpp"
#include "store/client/client.hpp"

namespace mr::detail::fs {

// These need only the shared file system.
void init(const FsCommand& command);
void list(const FsCommand& command);
void show_space(const FsCommand& command);
void require_idle(const FsCommand& command);
void move(const FsCommand& command);
void remove(const FsCommand& command);

void put(const FsCommand& command, chunks::Client& client, Console& console);
void get(const FsCommand& command, chunks::Client& client, Console& console);
void cat(const FsCommand& command, chunks::Client& client, Console& console);
void check(const FsCommand& command, chunks::Client& client, Console& console);

// Whether a source goes below the last path, under its own name, rather than taking that name.
inline bool goes_inside(const FsCommand& command, bool source_is_directory,
                        bool target_is_directory) {
  return command.paths.size() > 2 || command.paths.back().ends_with('/') ||
         (target_is_directory && !source_is_directory);
}

inline std::string last_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace mr::detail::fs
