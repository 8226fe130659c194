#include "store/server/disk_watchdog.hpp"

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "store/types.hpp"

namespace mr::detail::chunks {
namespace {

constexpr double timeouts_in_a_long_step = 4;
constexpr double hurried_timeout = 0.2;

thread_local std::atomic<std::uint64_t>* steps_of_this_thread = nullptr;

void count_step(bool is_long) {
  if (steps_of_this_thread != nullptr)
    *steps_of_this_thread = (*steps_of_this_thread | 1) + (is_long ? 2 : 1);
}

}  // namespace

DiskWatchdog::~DiskWatchdog() {
  take_back_returned();
  // These cannot be joined.
  for (auto& thread : overdue_) [[maybe_unused]] const Thread* left = thread.release();
}

void DiskWatchdog::step() { count_step(false); }
void DiskWatchdog::long_step() { count_step(true); }

void DiskWatchdog::hurry() { hurried_ = true; }

std::string DiskWatchdog::message() const {
  return fmt::format("{} has not answered for {} (--worker-timeout)", disk_,
                     format_seconds(timeout_));
}

std::optional<std::string> DiskWatchdog::problem() {
  const std::lock_guard lock(mutex_);
  take_back_returned();
  return overdue_.empty() ? std::nullopt : std::optional(message());
}

void DiskWatchdog::take_back_returned() {
  for (auto& thread : overdue_) {
    if (thread->executor.idle()) idle_.push_back(std::move(thread));
  }
  std::erase(overdue_, nullptr);
}

bool DiskWatchdog::has_recovered() {
  const std::lock_guard lock(mutex_);
  take_back_returned();
  return has_hung_ && overdue_.empty();
}

std::unique_ptr<DiskWatchdog::Thread> DiskWatchdog::take_thread() {
  const std::lock_guard lock(mutex_);
  take_back_returned();
  if (!overdue_.empty()) throw ServiceError(Fault::hung, message());
  if (idle_.empty()) return std::make_unique<Thread>();
  auto thread = std::move(idle_.back());
  idle_.pop_back();
  return thread;
}

void DiskWatchdog::run_and_wait(Work work) {
  auto thread = take_thread();
  const auto returned = std::make_shared<std::promise<void>>();
  const auto done = returned->get_future();
  thread->executor.run([steps = &thread->steps, work = std::move(work), returned] {
    steps_of_this_thread = steps;
    step();
    work();
    returned->set_value();
  });
  AwakeClock clock;
  std::uint64_t steps = 0;
  double stepped_at = 0;
  bool overdue = false;
  while (!overdue && done.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    const double now = clock.now();
    if (const std::uint64_t seen = thread->steps; std::exchange(steps, seen) != seen)
      stepped_at = now;
    overdue = now - stepped_at > (hurried_ ? hurried_timeout : timeout_) *
                                     (steps % 2 == 0 ? 1 : timeouts_in_a_long_step);
  }
  const std::lock_guard lock(mutex_);
  (overdue ? overdue_ : idle_).push_back(std::move(thread));
  has_hung_ |= overdue;
  if (overdue) throw ServiceError(Fault::hung, message());
}

}  // namespace mr::detail::chunks
