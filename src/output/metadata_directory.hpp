#pragma once

#include <set>

#include "base/fs/file.hpp"
#include "base/fs/lease.hpp"
#include "format/output_names.hpp"

namespace mr::detail {

// The directory of a job's checkpoint and reports, on the shared file system. Usually that is OUT
// itself. One launch at a time claims it, and changes it only by renaming files out of its own
// launch directory or into it.
class MetadataDirectory {
 public:
  explicit MetadataDirectory(std::string path) : path_(std::move(path)) {}

  // Absolute once claimed.
  const std::string& path() const { return path_; }
  std::string checkpoint() const { return join(path_, checkpoint_name); }
  // A name in the checkpoint that no job of ours wrote; empty if there is none.
  std::string foreign_name() const;
  // Every name that a launch has put in OUT, or was about to.
  std::set<std::string> recorded_names() const;

  // `output` names the job in a refusal.
  void claim(const std::string& token, double quiet_seconds, const std::string& output);
  bool claimed() const { return lease_ != nullptr; }
  bool taken_over() const { return lease_ && !exists(launch_directory()); }
  void release() { lease_.reset(); }

  // The rest needs the claim. Any thread may call the first two.
  bool lease_lost() const { return lease_->lost(); }
  const std::string& launch_directory() const { return lease_->directory(); }
  void record_names(const std::vector<std::string>& names);
  void put(const std::string& path, std::string_view bytes, mode_t mode = 0666);
  // Removes a file or a tree, if it is there.
  void discard(const std::string& path);

 private:
  std::string path_;
  std::unique_ptr<Lease> lease_;
  std::uint64_t discards_ = 0;
};

}  // namespace mr::detail
