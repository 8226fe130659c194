#pragma once

#include <string>

#include "base/fs/file.hpp"
#include "base/wire.hpp"

namespace mr::detail {

// The directories in which a pipeline's stages have theirs. They are all one, unless a store is
// used.
struct StagePlaces {
  std::string homes;
  std::string earlier;  // for the files of all stages but the last
  std::string last;
  MR_FIELDS(homes, earlier, last)

  std::string home_of(std::size_t stage) const { return join(homes, std::to_string(stage)); }
  std::string files_of(std::size_t stage, bool is_last) const {
    return join(is_last ? last : earlier, std::to_string(stage));
  }
};

}  // namespace mr::detail
