// `mrapp fs`.
#pragma once

#include <string>
#include <vector>

#include "base/wire.hpp"
#include "mr/error.hpp"

namespace mr::detail {

class Session;

struct FsCommand {
  std::string verb;
  std::string store;
  std::vector<std::string> paths;
  std::string chunk_directory;
  std::uint64_t chunk_size = 0;
  std::uint32_t replicas = 0;
  double timeout = 30;
  bool recursive = false;
  bool overwrite = false;
  bool accept_rollback = false;
  bool unfinished = false;
  bool quiet = false;
  MR_FIELDS(verb, store, paths, chunk_directory, chunk_size, replicas, timeout, recursive,
            overwrite, accept_rollback, unfinished, quiet)
};

FsCommand read_fs_command(const std::string& program, std::vector<std::string> arguments);

// All ranks call it. It prints its own failure.
Status run_fs(const FsCommand& command, Session& session);

}  // namespace mr::detail
