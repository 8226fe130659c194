#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/fs/lease.hpp"
#include "job/job_record.hpp"

namespace mr::detail {

// The directory of a job's checkpoint and reports: OUT itself, unless that is in the store.
std::string metadata_directory(const std::string& output, const std::string& store);

// OUT: what is ours in it, and how files come and go there. It belongs to the master's file thread.
class OutputDirectory {
 public:
  OutputDirectory(std::string given, std::string home)
      : path_(std::move(home)), given_(std::move(given)) {}

  struct Contents {
    bool finished = false;
    bool has_checkpoint = false;
    std::set<std::string> files;  // parts and side files
  };
  // Refuses a directory that holds anything that no record of ours lists.
  Contents inspect() const;

  void claim(const std::string& token, double quiet_seconds);
  bool claimed() const { return lease_ != nullptr; }
  // The one call for any thread, once claim() has returned.
  bool lease_lost() const { return lease_->lost(); }
  bool taken_over() const;

  // The home; absolute once claimed.
  const std::string& path() const { return path_; }
  const std::string& given() const { return given_; }
  std::string checkpoint() const;
  // Where the parts are: the home, or a directory of the store.
  std::string parts_path() const;
  // Where they wait in the store; empty if they are not there.
  std::string store_staging() const;
  // Those in the store of which some chunk has no replica.
  std::vector<std::string> lost_parts() const;
  const std::string& staging() const { return lease_->directory(); }

  // The rest needs the claim.
  void clear();
  void put(const std::string& path, std::string_view bytes, mode_t mode = 0666);
  void discard(const std::string& path);
  void publish(const std::vector<OutputFile>& files);
  // Moves these from a directory of this job's, unless an earlier launch has.
  void move_in(const std::string& directory, const std::vector<std::string>& names);
  // Publishes those of `files` that a dead launch left staged, and returns the tasks that still
  // lack some.
  std::set<std::uint32_t> recover(const std::vector<OutputFile>& files);
  // Removes every part and side file but these.
  void keep_only(const std::vector<OutputFile>& files);
  void commit(const std::string& report);
  void release() { lease_.reset(); }

 private:
  std::string unfinished_mark() const;
  void record_names(const std::vector<std::string>& names);

  std::string path_;
  std::string given_;
  std::unique_ptr<Lease> lease_;
  std::uint64_t discards_ = 0;
};

}  // namespace mr::detail
