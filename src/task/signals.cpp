#include "task/signals.hpp"

#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "base/buffer.hpp"
#include "mr/detail/embedding.hpp"

namespace mr::detail {
namespace {

std::atomic<int> stop_scopes{0};
std::array<struct sigaction, NSIG> hosts_crash_handlers;
thread_local WatchedThread* watched = nullptr;
Interpreter no_interpreter;
Interpreter* current_interpreter = &no_interpreter;

void on_stop(int signal) {
  const auto wish = signal == SIGUSR1 ? StopRequest::after_saving : StopRequest::at_once;
  if (wish > requested_stop) requested_stop = wish;
  if (signal == SIGINT) interpreter().interrupt();
}

void on_crash(int signal, siginfo_t* info, void* context) {
  if (watched != nullptr) watched->crash(signal);
  const struct sigaction& hosts = hosts_crash_handlers[static_cast<std::size_t>(signal)];
  if ((hosts.sa_flags & SA_SIGINFO) != 0) return hosts.sa_sigaction(signal, info, context);
  sigaction(signal, &hosts, nullptr);
  raise(signal);
}

void on_exit_call() {
  if (watched != nullptr) watched->crash(TaskWatch::called_exit);
}

}  // namespace

void use_interpreter(Interpreter& interpreter) { current_interpreter = &interpreter; }
Interpreter& interpreter() { return *current_interpreter; }

SignalScope::SignalScope(Kind kind) {
  struct sigaction action {};
  if (kind == Kind::stops) {
    ++stop_scopes;
    action.sa_handler = on_stop;
    action.sa_flags = SA_RESTART;
    for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) install(signal, action);
    return;
  }
  [[maybe_unused]] static const int registered = std::atexit(on_exit_call);
  // As errors of write(), these two name their cause.
  action.sa_handler = SIG_IGN;
  for (const int signal : {SIGPIPE, SIGXFSZ}) install(signal, action);
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) {
    install(signal, action);
    const struct sigaction& earlier = earlier_.back().second;
    if (earlier.sa_sigaction != on_crash) {
      hosts_crash_handlers[static_cast<std::size_t>(signal)] = earlier;
    }
  }
}

SignalScope::~SignalScope() {
  for (const auto& [signal, action] : earlier_) sigaction(signal, &action, nullptr);
  if (earlier_.front().first == SIGUSR1 && --stop_scopes == 0) requested_stop = StopRequest::no;
}

void SignalScope::install(int signal, const struct sigaction& action) {
  struct sigaction earlier {};
  sigaction(signal, &action, &earlier);
  earlier_.emplace_back(signal, earlier);
}

WatchedThread::WatchedThread(TaskWatch& watch, std::function<void()> last_act)
    : watch_(watch), last_act_(std::move(last_act)) {
  // A stack overflow leaves the handler no room on the thread's own.
  thread_local const Buffer memory(256 * KiB);
  const stack_t stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  sigaltstack(&stack, &earlier_stack_);
  watched = this;
}

WatchedThread::~WatchedThread() {
  watched = nullptr;
  sigaltstack(&earlier_stack_, nullptr);
}

void WatchedThread::crash(int cause) {
  watched = nullptr;
  const Step stage = watch_.probe.stage;
  if (stage == Step::combine || stage == Step::partition || stage == Step::reduce) {
    const std::string_view key = watch_.probe.subject.load()->key();
    watch_.key_size = static_cast<std::uint32_t>(key.size());
    key.copy(watch_.key.data(), watch_.key.size());
  }
  watch_.crash = cause;
  last_act_();
  interpreter().abandon_thread();

  // This thread may hold a lock of malloc's, on which the main thread then waits for ever.
  const timespec tenth{0, 100'000'000};
  for (int waited = 0; waited < 100 && !watch_.crash_seen; ++waited) nanosleep(&tenth, nullptr);
  if (!watch_.crash_seen) {
    constexpr std::string_view text =
        "a task crashed and broke its process; find it with --local\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    _exit(1);
  }
  while (true) pause();
}

std::string describe_crash(int cause) {
  switch (cause) {
    case TaskWatch::called_exit:
      return "called exit()";
    case SIGSEGV:
      return "crashed with SIGSEGV";
    case SIGBUS:
      return "crashed with SIGBUS";
    case SIGFPE:
      return "crashed with SIGFPE";
    case SIGILL:
      return "crashed with SIGILL";
    case SIGABRT:
      return "crashed with SIGABRT (abort)";
    case SIGKILL:
      return "was killed by SIGKILL, perhaps for lack of memory,";
    default:
      return "was ended by signal " + std::to_string(cause);
  }
}

}  // namespace mr::detail
