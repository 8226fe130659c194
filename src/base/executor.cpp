#include "base/executor.hpp"
#include "base/clock.hpp"

#include <chrono>
#include <map>
#include <utility>

namespace mr::detail {

void Mailbox::post(Work work) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
  }
  posted_.notify_one();
}

bool Mailbox::run_posted() {
  std::vector<Work> posted;
  {
    const std::lock_guard lock(mutex_);
    posted.swap(queue_);
  }
  for (const Work& work : posted) work();
  return !posted.empty();
}

void Mailbox::wait(double seconds) {
  std::unique_lock lock(mutex_);
  posted_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return !queue_.empty(); });
}

void Mailbox::clear() {
  std::vector<Work> dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(queue_);
}

Executor::~Executor() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Executor::run(Work work) {
  if (on_caller_) return work();
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    if (!closing_ && !thread_.joinable()) thread_ = std::thread([this] { serve(); });
  }
  changed_.notify_one();
}

bool Executor::idle() {
  const std::lock_guard lock(mutex_);
  return queue_.empty() && !working_;
}

void Executor::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    working_ = false;
    changed_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    working_ = true;
    Work work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    std::exchange(work, nullptr)();
    lock.lock();
  }
}

void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t most_threads = 16;
  constexpr double worth_threads = 1e-3;  // seconds
  std::atomic<std::size_t> next{0};
  for (const double began = steady_seconds();
       next < count && steady_seconds() - began < worth_threads;)
    work(next++);

  std::mutex mutex;
  std::map<std::size_t, std::exception_ptr> failures;
  const auto serve = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        const std::lock_guard lock(mutex);
        failures[index] = std::current_exception();
        next = count;
      }
    }
  };
  std::vector<std::jthread> threads(std::min(most_threads, count - next));
  for (std::jthread& thread : threads) thread = std::jthread(serve);
  threads.clear();
  if (!failures.empty()) std::rethrow_exception(failures.begin()->second);
}

Ticker::Ticker(double interval, Work tick)
    : thread_([this, interval, tick = std::move(tick)] {
        std::unique_lock lock(mutex_);
        const std::chrono::duration<double> pause(interval);
        while (!closed_.wait_for(lock, pause, [&] { return closing_; })) tick();
      }) {}

Ticker::~Ticker() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closed_.notify_one();
  thread_.join();
}

}  // namespace mr::detail
