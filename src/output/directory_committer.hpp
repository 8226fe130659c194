#pragma once

#include <filesystem>

#include "output/output_committer.hpp"

namespace mr::detail {

// OUT is a directory of the shared file system, and is its own metadata directory. Files are staged
// where tasks write them, in the launch directory.
class DirectoryCommitter : public OutputCommitter {
 public:
  using OutputCommitter::OutputCommitter;

  std::string parts_path() const override { return metadata().path(); }
  void stage(const std::string& written) override { sync_file(written); }

 private:
  std::string staging_path() const override { return metadata().launch_directory(); }

  // The claim has moved the earlier launches' directories into this one's.
  std::map<std::string, std::string> reopen() override {
    std::map<std::string, std::string> staged;
    for (const auto& name : list_directory(staging_path())) {
      if (!name.starts_with("launch-")) continue;
      for (const auto& entry :
           std::filesystem::recursive_directory_iterator(join(staging_path(), name)))
        staged[entry.path().filename()] = entry.path().lexically_relative(staging_path());
    }
    return staged;
  }

  void remove_parts(const std::set<std::string>& names) override {
    for (const auto& name : names) metadata().discard(join(parts_path(), name));
  }
};

}  // namespace mr::detail
