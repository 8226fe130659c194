#include "task/child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "base/clock.hpp"
#include "mr/detail/embedding.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::detail {
namespace {

[[noreturn]] void be_child(TaskWatch& watch, pid_t parent, int pipe,
                           const std::function<std::string()>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  const WatchedThread watched(watch, [] { _exit(1); });
  interpreter().after_fork_in_child();
  std::string answer(sizeof(std::uint64_t), '\0');
  answer += work();
  store(answer.data(), std::uint64_t{answer.size()});
  std::fflush(stdout);
  for (std::string_view left = answer; !left.empty();) {
    const ssize_t written = write(pipe, left.data(), left.size());
    if (written < 0 && errno != EINTR) break;
    left.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
  _exit(0);
}

bool is_whole(const std::string& answer) {
  return answer.size() >= sizeof(std::uint64_t) &&
         load<std::uint64_t>(answer.data()) == answer.size();
}

// Waits a moment for more of the answer. False once the child has closed the pipe.
bool read_some(int pipe, std::string& answer) {
  pollfd ready{pipe, POLLIN, 0};
  if (poll(&ready, 1, 20) <= 0) return true;
  std::array<char, 16384> bytes{};
  const ssize_t got = read(pipe, bytes.data(), bytes.size());
  if (got > 0) answer.append(bytes.data(), static_cast<std::size_t>(got));
  return got != 0;
}

bool has_ended(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

}  // namespace

ChildEnd run_in_child(TaskWatch& watch, double timeout, const std::function<std::string()>& work) {
  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  std::fflush(stdout);
  const pid_t parent = getpid();
  interpreter().before_fork();
  const pid_t child = fork();
  if (child == 0) be_child(watch, parent, pipe[1], work);
  const int fork_error = errno;
  interpreter().after_fork_in_parent();
  close(pipe[1]);
  if (child < 0) {
    close(pipe[0]);
    throw std::system_error(fork_error, std::generic_category(), "cannot start a child process");
  }

  std::string answer;
  AwakeClock clock;
  double moved_at = 0;
  std::uint64_t mark = 0;
  std::optional<double> kill_at;
  bool timed_out = false;
  // A process that user code started may hold the pipe open after the child has gone.
  for (bool ended = false; !is_whole(answer); ended = has_ended(child)) {
    const std::size_t before = answer.size();
    if (!read_some(pipe[0], answer) || (ended && answer.size() == before)) break;
    const double now = clock.now();
    if (std::exchange(mark, watch.probe.mark()) != watch.probe.mark()) moved_at = now;
    if (!kill_at && watch.probe.cancelled) kill_at = now + 0.2;
    if (!kill_at && timeout > 0 && now - moved_at > timeout) {
      kill(child, SIGABRT);  // its handler notes the key
      kill_at = now + 1;
      timed_out = true;
    }
    if (kill_at && now > *kill_at) kill(child, SIGKILL);
  }
  close(pipe[0]);
  if (!has_ended(child)) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }

  if (is_whole(answer)) return {answer.substr(sizeof(std::uint64_t))};
  if (timed_out) return {{}, fmt::format("made no progress for {} s (--task-timeout)", timeout)};
  if (watch.crash != 0) return {{}, describe_crash(watch.crash)};
  return {{}, describe_crash(WIFSIGNALED(status) ? WTERMSIG(status) : TaskWatch::called_exit)};
}

}  // namespace mr::detail
