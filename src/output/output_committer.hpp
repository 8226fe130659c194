#pragma once

#include <map>

#include "job/job_record.hpp"
#include "mr/options.hpp"
#include "output/metadata_directory.hpp"
#include "status/report.hpp"

namespace mr::detail {

// How a job's files get into OUT. A worker stages each file: it makes it durable, out of sight.
// Rank 0 records it in a checkpoint and then publishes it by a rename, or recovers it if a kill
// fell between the two. The commit writes _SUCCESS. Each kind of OUT has a subclass.
class OutputCommitter {
 public:
  OutputCommitter(std::string name, std::string metadata)
      : name_(std::move(name)), metadata_(std::move(metadata)) {}
  virtual ~OutputCommitter() = default;

  // OUT, as the user gave it.
  const std::string& name() const { return name_; }
  virtual std::string parts_path() const = 0;
  MetadataDirectory& metadata() { return metadata_; }
  const MetadataDirectory& metadata() const { return metadata_; }

  // On a worker, from any thread. A task writes its files in the work directory.
  virtual std::string work_directory(const std::string& launch_directory) {
    return launch_directory;
  }
  virtual void begin_attempt() {}
  virtual void stage(const std::string& written) = 0;
  virtual void abort(const std::string& written) { try_remove(written); }
  // Why the work directory cannot be used, if its disk hangs. For the main thread; it never waits.
  virtual std::optional<std::string> work_directory_problem(double /*now*/, bool /*stands_still*/) {
    return std::nullopt;
  }

  // Whether parts that were published may go with the nodes' disks.
  virtual bool can_lose_parts() const { return false; }
  virtual std::vector<std::string> lost_parts() const { return {}; }
  // For a command that runs away from the nodes: what to say if a finished job has lost files.
  virtual std::string loss_of_finished() const { return {}; }

  struct Contents {
    bool finished = false;
    bool has_checkpoint = false;
    std::set<std::string> files;  // parts and side files
  };
  // Refuses an OUT that holds anything that no record of ours lists.
  virtual Contents inspect() const;

  // The rest is for rank 0, once it has claimed the metadata directory.
  void claim(const std::string& token, double seconds) { metadata_.claim(token, seconds, name_); }
  void clear();
  // `rename` may share the renames out; by default they are made here.
  void publish(const std::vector<OutputFile>& files,
               const std::function<void(const Renames&)>& rename = {});
  // Publishes these from a directory of this job's, unless an earlier launch has.
  void move_in(const std::string& directory, const std::vector<std::string>& names);
  // Publishes those of `files` that a dead launch left staged, and returns the tasks that still
  // lack some.
  std::set<std::uint32_t> recover(const std::vector<OutputFile>& files);
  // Removes every part and side file but these.
  void keep_only(const std::vector<OutputFile>& files);
  void commit(const std::string& report);

 protected:
  // Where staged files wait.
  virtual std::string staging_path() const = 0;
  // Marks OUT as unfinished, and finds what earlier launches staged: paths from staging_path(), by
  // the files' names.
  virtual std::map<std::string, std::string> reopen() = 0;
  virtual void remove_parts(const std::set<std::string>& names) = 0;
  // Just before the metadata directory gets its _SUCCESS.
  virtual void commit_parts(const std::string& /*report*/) {}
  // Empty if there is none, or it cannot be read.
  static std::optional<JobReport> report_in(const std::string& directory);

 private:
  friend std::unique_ptr<OutputCommitter> make_committer(const Options&, std::string);

  std::string name_;
  MetadataDirectory metadata_;
};

// Some of a publication, for a worker to make. A node renames one file at a time, however many
// threads it has.
struct RenameRequest {
  Renames renames;
  MR_FIELDS(renames)

  // Passes over those that another rank has made. Returns how many it had.
  std::uint64_t carry_out() const;
};

// The committer for the options' OUT. A stage of a pipeline names its own metadata directory.
std::unique_ptr<OutputCommitter> make_committer(const Options& options, std::string metadata = {});

}  // namespace mr::detail
