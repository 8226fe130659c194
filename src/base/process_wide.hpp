#pragma once

#include <pthread.h>

#include <memory>
#include <mutex>

namespace mr::detail {

// The one T of this process, such as the store that is mounted. Any thread may call.
template <class T>
class ProcessWide {
 public:
  static std::shared_ptr<T> get() {
    const std::lock_guard lock(mutex());
    return held();
  }
  static void set(std::shared_ptr<T> next) {
    const std::lock_guard lock(mutex());
    held().swap(next);
  }

 private:
  static std::shared_ptr<T>& held() {
    static auto* const pointer = new std::shared_ptr<T>;  // threads may outlive main()
    return *pointer;
  }
  static std::mutex& mutex() {
    static std::mutex guard;
    // A forked task must not find it held by a thread that it lacks.
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { guard.lock(); }, [] { guard.unlock(); }, [] { guard.unlock(); });
    return guard;
  }
};

}  // namespace mr::detail
