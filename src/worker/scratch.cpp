#include "worker/scratch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <sstream>

#include "base/checksum.hpp"
#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/executor.hpp"
#include "base/host/machine.hpp"
#include "base/text.hpp"
#include "format/output_names.hpp"
#include "sort/spill_file.hpp"

namespace mr::detail {
namespace {

constexpr std::string_view scratch_prefix = "mrapp-";
constexpr std::string_view label_heading = "mrapp scratch 1";

ScratchRoot try_root(const std::string& path, bool create) {
  ScratchRoot root{std::filesystem::absolute(path)};
  try {
    if (create) make_directories(root.path);
    const std::string trial =
        join(root.path, fmt::format("{}{:016x}", scratch_prefix, random_number()));
    make_directory(trial, 0700);
    try_remove(trial);
  } catch (const IoError& error) {
    // What a full disk cannot take overflows into OUT.
    if (error.code() != ENOSPC && error.code() != EDQUOT) {
      root.problem = IoError("write to the scratch directory", path, error.code()).what();
    }
  }
  root.in_memory = is_in_memory(root.path);
  return root;
}

std::string silence_of(const std::string& path) {
  return fmt::format("the scratch directory {} does not answer", quote(path));
}

// A trial that hangs is kept, so that each stage of a pipeline need not wait for another.
std::optional<ScratchRoot> try_root_within(double patience, const std::string& path, bool create) {
  static std::mutex mutex;
  static std::map<std::string, std::future<ScratchRoot>> hung;
  const std::lock_guard lock(mutex);
  if (hung.contains(path) && !is_ready(hung[path])) return std::nullopt;
  auto trial = run_detached([=] { return try_root(path, create); });
  AwakeClock clock;
  while (!is_ready(trial, 0.1)) {
    if (clock.now() < patience) continue;
    hung[path] = std::move(trial);
    return std::nullopt;
  }
  return trial.get();
}

std::string prefix_for(const LaunchPlan& plan) {
  return fmt::format("{}{:016x}-", scratch_prefix, checksum(plan.family));
}

std::string boot_of(const ProcessId& process) {
  return process.machine.substr(0, process.machine.find("pid:"));
}

// Its process is known to have ended, and its job has finished or been removed.
bool is_abandoned(const std::string& directory) {
  std::istringstream label(read_file_if_there(join(directory, SpillSpace::label_name)));
  std::string heading;
  ProcessId owner;
  std::string host;
  if (!std::getline(label, heading) || heading != label_heading ||
      !(label >> owner.pid >> owner.start_time >> owner.machine >> host) || label.get() != '\n') {
    return false;
  }
  std::string output;
  if (!std::getline(label, output, '\0') || label.eof()) return false;  // it is cut short
  if (!owner.is_gone() && !(host == host_name() && boot_of(owner) != boot_of(ProcessId::self())))
    return false;
  return output.empty() || !exists(join(output, checkpoint_name)) ||
         exists(join(output, success_name));
}

// The label goes last, so that what cannot be removed now can still be collected. On NFS that is
// any file that a stuck task holds open.
void remove_labelled(const std::string& directory) noexcept {
  try {
    for (const std::string& name : list_if_there(directory)) {
      if (name != SpillSpace::label_name) remove_tree(join(directory, name));
    }
    if (list_if_there(directory).size() > 1) return;
  } catch (const IoError&) {
    return;
  }
  remove_tree(directory);
}

void sweep_root(const std::string& root, const std::string& family, const std::string& spared) {
  std::vector<std::string> names;
  try {
    names = list_directory(root);
  } catch (const IoError&) {
    return;  // out of this worker's reach
  }
  for (const std::string& name : names) {
    if (!name.starts_with(scratch_prefix) || (!spared.empty() && name.starts_with(spared)))
      continue;
    const std::string path = join(root, name);
    try {
      const auto status = find_status(path);
      if (!status || status->owner != geteuid() || std::filesystem::is_symlink(path)) continue;
      if (name.starts_with(family) || is_abandoned(path)) remove_labelled(path);
    } catch (const std::exception&) {
      continue;  // nothing is proved of it
    }
  }
}

}  // namespace

ScratchRoot choose_scratch(const std::string& given, double patience) {
  if (!given.empty()) {
    return try_root_within(patience, given, true)
        .value_or(ScratchRoot{given, false, silence_of(given) + " within --worker-timeout"});
  }
  ScratchRoot best{.problem = "no scratch directory answers within --worker-timeout"};
  std::string passed_over;
  for (const auto& place : {node_variable("SLURM_TMPDIR"),
                            environment("TMPDIR"),
                            std::optional<std::string>("/tmp"),
                            {"/var/tmp"}}) {
    if (!place) continue;
    const auto root = try_root_within(patience, *place, false);
    if (!root) {
      passed_over = silence_of(*place);
      continue;
    }
    const bool ideal = root->problem.empty() && !root->in_memory;
    if (ideal || best.path.empty() || (root->problem.empty() && !best.problem.empty()))
      best = *root;
    if (ideal) break;
  }
  best.passed_over = passed_over;
  return best;
}

std::string scratch_label(const std::string& output) {
  const ProcessId self = ProcessId::self();
  return fmt::format("{}\n{} {} {} {}\n{}{}", label_heading, self.pid, self.start_time,
                     self.machine, host_name(), output, '\0');
}

Scratch::Scratch(const std::string& given, double patience)
    : choice_(run_detached([=] { return choose_scratch(given, patience); })) {}

const std::optional<ScratchRoot>& Scratch::root() {
  if (!root_ && is_ready(choice_)) root_ = choice_.get();
  return root_;
}

std::string Scratch::directory(const LaunchPlan& plan, WorkerId worker) const {
  return join(root_->path, fmt::format("{}{}-{}", prefix_for(plan), plan.token, worker));
}

void Scratch::sweep(const LaunchPlan& plan, std::vector<std::string> other_roots,
                    bool this_launch_too) {
  if (!root_->problem.empty()) return;
  std::erase(other_roots, root_->path);
  other_roots.insert(other_roots.begin(), root_->path);
  const std::string family = prefix_for(plan);
  const std::string spared = this_launch_too ? "" : family + plan.token;
  removals_.push_back(run_detached([=] {
    for (const std::string& root : other_roots) sweep_root(root, family, spared);
  }));
}

void Scratch::remove(const std::string& directory) {
  if (root_->problem.empty())
    removals_.push_back(run_detached([=] { remove_labelled(directory); }));
}

bool Scratch::busy() {
  removals_.remove_if([](const auto& removal) { return is_ready(removal); });
  return !removals_.empty();
}

double Scratch::silent_seconds(double now) {
  constexpr double seconds_between_trials = 1;
  if (trial_.valid() && !is_ready(trial_)) return now - tried_at_;
  if (root_ && root_->problem.empty() && now - tried_at_ >= seconds_between_trials) {
    tried_at_ = now;
    trial_ = run_detached([path = root_->path] { return try_root(path, false); });
  }
  return 0;
}

std::string Scratch::silence_message() const { return silence_of(root_->path); }

}  // namespace mr::detail
