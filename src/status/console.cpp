#include "status/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "base/host/machine.hpp"
#include "base/text.hpp"

namespace mr::detail {
namespace {

void print(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

// mpirun gives a rank a pipe, and copies it to its own standard error.
bool reaches_terminal() {
  if (environment("MRAPP_LIVE_PROGRESS")) return true;
  if (environment("TERM").value_or("dumb") == "dumb") return false;
  if (isatty(STDERR_FILENO) != 0) return true;
  std::error_code ignored;
  // MPICH has a proxy between the two.
  const bool has_proxy = environment("MPI_LOCALRANKID").has_value();
  const auto launcher = has_proxy ? parent_process(getppid()) : getppid();
  const auto parents =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", launcher), ignored).string();
  const bool from_pipe =
      std::filesystem::read_symlink("/proc/self/fd/2", ignored).string().starts_with("pipe:");
  return (has_proxy || environment("OMPI_COMM_WORLD_RANK")) && from_pipe &&
         (parents.starts_with("/dev/pts/") || parents.starts_with("/dev/tty"));
}

std::string phase_text(const char* phase, const TaskTally& tally) {
  return fmt::format("{} {}/{} ({}%)", phase, tally.done, tally.total,
                     100 * tally.done / tally.total);
}

}  // namespace

Console::Console(std::string job, bool quiet)
    : job_(std::move(job)),
      quiet_(quiet),
      terminal_(!quiet && reaches_terminal()),
      next_progress_(terminal_ ? 0.5 : 5) {}

void Console::progress(double seconds, const TaskTally& maps, const TaskTally& reduces) {
  if (quiet_ || seconds < next_progress_) return;
  progress(seconds, phase_text("map", maps) +
                        (reduces.total > 0 ? ", " + phase_text("reduce", reduces) : ""));
}

void Console::progress(double seconds, const std::string& text) {
  if (quiet_ || seconds < next_progress_) return;
  next_progress_ = seconds + (terminal_ ? 0.25 : std::min(seconds, 60.0));
  const std::string line = text + ", " + format_seconds(seconds);
  if (!terminal_) return print_lines(job_, line);
  print(fmt::format("\r{}: {}\x1b[K", escape_controls(job_), line));
  line_is_live_ = true;
}

void Console::inform(std::string_view text) {
  if (!quiet_) warn(text);
}

void Console::warn(std::string_view text) {
  erase_live_line();
  print_lines(job_, text);
}

void Console::erase_live_line() {
  if (std::exchange(line_is_live_, false)) print("\r\x1b[K");
}

}  // namespace mr::detail
