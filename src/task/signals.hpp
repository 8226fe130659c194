// Signals that ask a job to stop, and those that mean user code has crashed.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/stop.hpp"
#include "mr/detail/probe.hpp"

namespace mr::detail {

// Signal handlers that last as long as the object, after which the earlier ones are back.
class SignalScope {
 public:
  enum class Kind {
    stops,    // SIGUSR1, SIGTERM and SIGINT set stop_request()
    crashes,  // a crash in a WatchedThread is caught; any other goes to the earlier handler
  };
  explicit SignalScope(Kind kind);
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;
  ~SignalScope();

 private:
  void install(int signal, const struct sigaction& action);

  std::vector<std::pair<int, struct sigaction>> earlier_;
};

// A running task, as another thread or the parent process sees it.
struct TaskWatch {
  static constexpr int called_exit = -1;

  Probe probe;
  std::atomic<int> crash{0};  // a signal or called_exit, set once the key is copied
  std::atomic<bool> crash_seen{false};
  std::uint32_t key_size = 0;  // may be more than `key` holds
  std::array<char, 4096> key{};
};

// While this lasts, a crash or exit() on the calling thread is noted in `watch`. Then `last_act`
// runs; if it returns, the thread sleeps for ever.
class WatchedThread {
 public:
  WatchedThread(TaskWatch& watch, std::function<void()> last_act);
  WatchedThread(const WatchedThread&) = delete;
  WatchedThread& operator=(const WatchedThread&) = delete;
  ~WatchedThread();

  [[noreturn]] void crash(int cause);

 private:
  TaskWatch& watch_;
  std::function<void()> last_act_;
  stack_t earlier_stack_{};
};

// "crashed with SIGSEGV", or "called exit()".
std::string describe_crash(int cause);

}  // namespace mr::detail
