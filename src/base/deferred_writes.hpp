#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "base/fs/file.hpp"

namespace mr::detail {

// What one attempt at a task writes to tables and appends to the store. A task may run twice, so
// its writes go to a file, and those of the winning attempt are carried out when the job commits.
class DeferredWrites {
 public:
  enum class Kind : std::uint8_t { mutation, append };
  struct Write {
    Kind kind = Kind::mutation;
    std::string_view target;  // a table, or a path in the store
    std::string_view row;
    std::string_view bytes;
  };

  // While it lasts, current() is its object on this thread, and on those that user code starts.
  class Scope {
   public:
    // With no `path` the writes are dropped.
    explicit Scope(std::string path);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    // Keeps the file, and returns its size, which is 0 if there is none. Throws any earlier failure
    // again, which user code may have caught.
    std::uint64_t finish();

   private:
    std::shared_ptr<DeferredWrites> writes_;
    bool finished_ = false;
  };

  explicit DeferredWrites(std::string path) : path_(std::move(path)) {}
  // Null outside a task.
  static std::shared_ptr<DeferredWrites> current();
  // For the thread that runs a pipeline's own code, while a cancelled task may still be running.
  static void mark_main_thread();
  // For a task that has crashed, whose scope never ends.
  static void forget_task();

  void add(const Write& write);
  // Throws Fatal if the file is damaged.
  static void read(const std::string& path, const std::function<void(const Write&)>& visit);

 private:
  void write_block();

  const std::string path_;
  std::mutex mutex_;  // for what follows
  std::optional<File> file_;
  std::string block_;
  std::uint64_t size_ = 0;
  std::exception_ptr failure_;
};

}  // namespace mr::detail
