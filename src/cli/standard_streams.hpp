#pragma once

#include <optional>

#include "base/fs/temporary_directory.hpp"
#include "mr/error.hpp"
#include "mr/options.hpp"

namespace mr::detail {

// For an input or an output that is named "-". Ranks can share only files, so both pass through a
// temporary directory.
class StandardStreams {
 public:
  static bool are_used(const Options& options);

  // Saves standard input, and puts the paths in `options`. With ranks on other nodes the directory
  // must be a shared one, so it is then made in the working directory.
  StandardStreams(Options& options, bool is_one_node);

  // Prints the output, if the job is done and it was wanted.
  void finish(Status status) const;

 private:
  std::optional<TemporaryDirectory> directory_;
  std::string output_;
};

}  // namespace mr::detail
