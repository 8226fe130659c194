#include "cli/waiting_job.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <sstream>

#include "base/host/machine.hpp"
#include "base/host/process_tree.hpp"

namespace mr::detail {
namespace {

// A line for each of this user's jobs; nothing where there is no Slurm.
std::string slurm_queue() {
  // NOLINTNEXTLINE(cert-env33-c): the command is constant
  const std::unique_ptr<FILE, int (*)(FILE*)> squeue(
      popen("timeout 10 squeue --noheader --user=$(id -u) --format='%A\t%T\t%r\t%k' 2>/dev/null",
            "re"),
      pclose);
  std::string lines;
  std::array<char, 4096> piece{};
  while (const std::size_t size =
             squeue ? std::fread(piece.data(), 1, piece.size(), squeue.get()) : 0)
    lines.append(piece.data(), size);
  return lines;
}

std::optional<WaitingJob> ask_slurm(const std::string& metadata, const Snapshot& last) {
  std::error_code ignored;
  // `mrapp submit` leaves this as the job's comment.
  const std::string mark =
      "mrapp " +
      std::filesystem::weakly_canonical(std::filesystem::absolute(metadata), ignored).string();
  const bool has_begun = last.updated != 0;
  std::istringstream queue(slurm_queue());
  for (std::string id, state, reason, comment; std::getline(
           std::getline(std::getline(std::getline(queue, id, '\t'), state, '\t'), reason, '\t'),
           comment);) {
    const bool is_same = id == last.slurm_job;
    if (!is_same && comment != mark) continue;
    if (state == "PENDING" || state.starts_with("REQUEUE")) {
      return WaitingJob{is_same ? "requeued" : "queued",
                        fmt::format("Slurm job {} waits ({})", id, reason)};
    }
    // An allocation outlasts a job that was started by hand.
    if ((state == "RUNNING" || state == "CONFIGURING") &&
        (comment == mark || !last.report.launch.empty()) && !(is_same && last.state == "failed")) {
      return WaitingJob{has_begun ? "relaunching" : "queued",
                        fmt::format("Slurm job {} is starting the ranks", id)};
    }
  }
  return std::nullopt;
}

// A label ends with the launcher's process and the number of the try.
std::optional<WaitingJob> find_launcher(const Snapshot& last) {
  const std::string& label = last.report.launch;
  const auto process =
      static_cast<pid_t>(std::strtol(label.substr(label.rfind('/') + 1).c_str(), nullptr, 10));
  if (last.state != "killed" || process <= 0 ||
      ProcessInfo(process).read("comm") != "mrapp-launch\n")
    return std::nullopt;
  return WaitingJob{"relaunching",
                    fmt::format("mrapp-launch (process {}) is starting the ranks again", process)};
}

}  // namespace

std::optional<WaitingJob> find_waiting_job(const std::string& metadata, const Snapshot& last) {
  // The launcher itself asks how the last try ended.
  if (environment("MRAPP_ASKED_BY_LAUNCHER")) return std::nullopt;
  const auto in_slurm = ask_slurm(metadata, last);
  return in_slurm ? in_slurm : find_launcher(last);
}

}  // namespace mr::detail
