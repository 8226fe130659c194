// A worker's directory on its node's disk.
#pragma once

#include <future>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "job/attempt.hpp"

namespace mr::detail {

struct ScratchRoot {
  std::string path;  // absolute
  bool in_memory = false;
  std::string problem;      // empty if it can be written
  std::string passed_over;  // why not an earlier choice, if that one hangs
};

// `given` is --scratch; if empty, the first usual place that is on a disk. Each has `patience`
// seconds to answer.
ScratchRoot choose_scratch(const std::string& given, double patience);

// Says whose a scratch directory is: this process's, for the job in `output`, which may be empty.
std::string scratch_label(const std::string& output);

// A worker's own work on its scratch. The disk may hang, so each piece has a thread that nothing
// waits for. Main thread only.
class Scratch {
 public:
  Scratch(const std::string& given, double patience);

  // Empty until it has been chosen. The rest is for after that.
  const std::optional<ScratchRoot>& root();
  std::string directory(const LaunchPlan& plan, WorkerId worker) const;

  // Removes what this user's other launches on the same OUT left, here and under `other_roots`, and
  // what dead launches left that no job can resume.
  void sweep(const LaunchPlan& plan, std::vector<std::string> other_roots, bool this_launch_too);
  void remove(const std::string& directory);
  bool busy();

  // Tries the disk now and then, and returns for how long it has not answered.
  double silent_seconds(double now);
  std::string silence_message() const;

 private:
  std::future<ScratchRoot> choice_;
  std::optional<ScratchRoot> root_;
  std::list<std::future<void>> removals_;
  std::future<ScratchRoot> trial_;
  double tried_at_ = 0;
};

}  // namespace mr::detail
