// How a rank's main thread hands work to other threads and hears back.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace mr::detail {

using Work = std::function<void()>;

// Work for the main thread. Any thread may post.
class Mailbox {
 public:
  void post(Work work);
  // Runs what has been posted; false if there was nothing.
  bool run_posted();
  void wait(double seconds);
  // Drops what has been posted.
  void clear();

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<Work> queue_;
};

// Runs work in order on a thread of its own, or with `on_caller` at once on the calling thread.
// The work must not throw. Any thread may call these.
class Executor {
 public:
  explicit Executor(bool on_caller) : on_caller_(on_caller) {}
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  // Waits for all work.
  ~Executor();

  void run(Work work);
  bool idle();

 private:
  void serve();

  bool on_caller_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Work> queue_;
  bool working_ = false;
  bool closing_ = false;
  std::thread thread_;
};

// Returns the result of `work`, or throws what it throws.
template <class Call>
auto run_and_wait(Executor& thread, Call work) {
  const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
  auto result = task->get_future();
  thread.run([task] { (*task)(); });
  return result.get();
}

// Two threads, for work that waits as much as it computes.
class ExecutorPair {
 public:
  // One that is idle, or else each in turn.
  Executor& next() {
    return threads_[threads_[0].idle() ? 0 : threads_[1].idle() ? 1 : ++turn_ % 2];
  }

 private:
  std::atomic<unsigned> turn_{0};
  std::array<Executor, 2> threads_{Executor(false), Executor(false)};
};

// For work that may never return, as on a disk that hangs: nothing waits for its thread, not even
// the future. So it must own all that it uses.
template <class Call>
auto run_detached(Call call) {
  std::packaged_task<decltype(call())()> task(std::move(call));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

// Calls `work` for each index below `count`. It is for calls that wait for a file server: if the
// first few take long, up to 16 threads share the rest. It throws the failure of the lowest index.
void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

// Waits up to `seconds` for it.
template <class T>
bool is_ready(const std::future<T>& result, double seconds = 0) {
  return result.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
}

// Calls `tick` at an interval, on a thread of its own, until destroyed.
class Ticker {
 public:
  Ticker(double interval, Work tick);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker();

 private:
  std::mutex mutex_;
  std::condition_variable closed_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace mr::detail
