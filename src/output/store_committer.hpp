#pragma once

#include <future>

#include "mr/detail/job_spec.hpp"
#include "output/output_committer.hpp"

namespace mr::detail {

// Refuses paths in the store that cannot work.
void check_store_options(const JobSpec& job, const Options& options, bool is_stage);

// OUT is a directory of the chunk store, and its metadata directory is in the store's own. A task
// writes to the spool, beside its node's chunks. Its files are staged by an upload to
// OUT/_checkpoint.
class StoreCommitter : public OutputCommitter {
 public:
  static bool takes(const std::string& output);
  StoreCommitter(const Options& options, std::string metadata);

  std::string parts_path() const override { return parts_path_; }
  std::string work_directory(const std::string& launch_directory) override;
  void begin_attempt() override;
  void stage(const std::string& written) override;
  void abort(const std::string& written) override;
  std::optional<std::string> work_directory_problem(double now, bool stands_still) override;

  bool can_lose_parts() const override { return true; }
  std::vector<std::string> lost_parts() const override;
  std::string loss_of_finished() const override;
  Contents inspect() const override;

 protected:
  void commit_parts(const std::string& report) override;

 private:
  std::string staging_path() const override { return join(parts_path_, checkpoint_name); }
  std::map<std::string, std::string> reopen() override;
  void remove_parts(const std::set<std::string>& /*names*/) override;
  std::string staged_path(const std::string& written) const;
  std::string unfinished_mark() const;

  const std::string store_;
  const std::string parts_path_;
  bool uses_spool_ = false;
  std::future<void> spool_trial_;
  double tried_at_ = 0;
};

}  // namespace mr::detail
