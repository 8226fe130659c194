#include "base/fs/lease.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/fs/file.hpp"
#include "base/host/machine.hpp"
#include "base/stop.hpp"

namespace mr::detail {
namespace {

constexpr std::string_view launch_prefix = "launch-";
constexpr const char* fenced_suffix = "-fenced";
// The ranks of a launcher that was just killed live on for a moment.
constexpr double dying_seconds = 3;

bool is_fenced(const std::string& name) { return name.find(fenced_suffix) != std::string::npos; }

std::vector<std::string> list_launches(const std::string& place) {
  auto names = list_if_there(place);
  std::erase_if(names, [](const auto& name) { return !name.starts_with(launch_prefix); });
  return names;
}

std::string read_beat(const std::string& launch) {
  try {
    for (const auto& token : list_directory(launch)) {
      return read_file(join(join(launch, token), "lease"));
    }
  } catch (const IoError& error) {
    if (!error.is_gone()) throw;
  }
  return {};
}

// Who holds the lease, once it has been renewed `for_seconds` from now; empty if it is dead. Only
// changes are compared, never times, since the nodes' clocks may differ.
std::optional<std::string> living_holder(const std::string& launch, double for_seconds) {
  AwakeClock clock;
  std::string last;
  double changed_at = 0;
  double quiet_seconds = 2;  // until it has written a lease
  while (exists(launch)) {
    const std::string beat = read_beat(launch);
    std::istringstream fields(beat);
    ProcessId owner;
    std::string node;
    double promised = 0;
    const double now = clock.now();
    if (fields >> owner.pid >> owner.start_time >> promised >> owner.machine >> node) {
      if (owner.is_gone()) break;
      quiet_seconds = promised;
      if (!last.empty() && last != beat) changed_at = now;
      last = beat;
    }
    if (now - changed_at > quiet_seconds) break;
    if (changed_at > for_seconds) return fmt::format("process {} on {}", owner.pid, node);
    if (stop_request() != StopRequest::no) throw Error(Status::stopped, "stopped before it began");
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return std::nullopt;
}

void move_files(const std::string& from, const std::string& to) {
  for (const auto& [name, is_link, status] : list_with_status(from)) {
    if (status && status->kind == FileStatus::Kind::directory) {
      move_files(join(from, name), to);
      continue;
    }
    try {
      rename_path(join(from, name), join(to, name));
    } catch (const IoError& error) {
      if (!error.is_gone()) throw;  // its launch has just moved it
    }
  }
}

// An NFS client finds a directory that it has cached wherever that is moved. So the launch's
// directories are removed, once its files are in a new one.
void fence(const std::string& launch, const std::string& to) {
  const std::string emptied = to + "-emptied";
  rename_path(launch, emptied);
  make_directory(to);
  move_files(emptied, to);
  remove_tree(emptied);
}

}  // namespace

bool lease_is_held(const std::string& place) {
  return std::ranges::any_of(list_launches(place), [&](const std::string& name) {
    return !is_fenced(name) && living_holder(join(place, name), 0);
  });
}

void fence_launches(const std::string& place) {
  if (!exists(place)) return;
  for (const auto& name : list_launches(place)) {
    if (!is_fenced(name)) fence(join(place, name), join(place, name + fenced_suffix));
  }
}

Lease::Lease(const std::string& place, const std::string& token, double quiet_seconds,
             const std::string& busy, const std::string& advice) {
  const auto refuse_busy = [&](const std::string& who) { refuse(busy + who + "; " + advice); };
  const auto earlier = list_launches(place);
  unsigned long number = 0;
  for (const auto& name : earlier) {
    const auto holder =
        is_fenced(name) ? std::nullopt : living_holder(join(place, name), dying_seconds);
    if (holder) refuse_busy(" (" + *holder + ")");
    number = std::max(number, std::strtoul(name.c_str() + launch_prefix.size(), nullptr, 10));
  }
  const std::string own = fmt::format("{}{}", launch_prefix, number + 1);
  if (!make_directory(join(place, own))) refuse_busy("");
  directory_ = join(join(place, own), token);
  try {
    make_directory(directory_);
    const ProcessId self = ProcessId::self();
    owner_ = fmt::format("{} {} {} {} {}", self.pid, self.start_time, quiet_seconds, self.machine,
                         node_name());
    write_beat();
    const auto now_there = list_launches(place);
    for (const auto& name : now_there) {
      if (name != own && !std::binary_search(earlier.begin(), earlier.end(), name)) {
        refuse_busy("");
      }
    }
    for (const auto& name : now_there) {
      if (name != own) fence(join(place, name), join(directory_, name));
    }
  } catch (...) {
    release();
    throw;
  }
  ticker_ = std::make_unique<Ticker>(std::min(0.5, quiet_seconds / 5), [this] {
    try {
      write_beat();
    } catch (const IoError& error) {
      if (error.is_gone()) lost_ = true;
    }
  });
}

Lease::~Lease() {
  ticker_.reset();
  release();
}

// By rename, so that a kill never leaves a lease that does not name its owner.
void Lease::write_beat() {
  File file = File::create(join(directory_, "lease.new"));
  file.write(fmt::format("{} {}\n", owner_, ++beats_));
  file.close();
  rename_path(join(directory_, "lease.new"), join(directory_, "lease"));
}

void Lease::release() noexcept {
  remove_tree(directory_);
  try_remove(parent_of(directory_));
}

}  // namespace mr::detail
