#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/executor.hpp"

namespace mr::detail::chunks {

// A system call on a hung disk cannot be interrupted. So calls that may wait for a disk run on
// threads that can be left behind. Any thread may use it.
class DiskWatchdog {
 public:
  // `disk` names it in messages.
  DiskWatchdog(std::string disk, double timeout) : disk_(std::move(disk)), timeout_(timeout) {}
  DiskWatchdog(const DiskWatchdog&) = delete;
  DiskWatchdog& operator=(const DiskWatchdog&) = delete;
  ~DiskWatchdog();

  // Returns or throws what `call` does. It throws Fault::hung if one step of the call outlasts the
  // timeout, and then at once until that call has returned. So `call` must own all that it uses.
  template <class Call>
  std::invoke_result_t<Call&> run(Call call) {
    const auto task =
        std::make_shared<std::packaged_task<std::invoke_result_t<Call&>()>>(std::move(call));
    auto result = task->get_future();
    run_and_wait([task] { (*task)(); });
    return result.get();
  }

  // A call says these before each system call, so that a slow disk is not taken for a hung one.
  // A long step, such as a sync, is one whose time grows with the work, and may take four timeouts.
  static void step();
  static void long_step();

  // What run() would throw now, if the disk is hung.
  std::optional<std::string> problem();
  // Whether a call has been given up, and all such have returned since.
  bool has_recovered();
  // Shortens the timeout, for a launch that must end.
  void hurry();

 private:
  struct Thread {
    std::atomic<std::uint64_t> steps{0};  // the lowest bit marks a long one
    Executor executor{false};
  };

  void run_and_wait(Work work);
  std::unique_ptr<Thread> take_thread();
  void take_back_returned();
  std::string message() const;

  const std::string disk_;
  const double timeout_;
  std::atomic<bool> hurried_{false};

  std::mutex mutex_;  // for what follows
  std::vector<std::unique_ptr<Thread>> idle_;
  std::vector<std::unique_ptr<Thread>> overdue_;
  bool has_hung_ = false;
};

}  // namespace mr::detail::chunks
