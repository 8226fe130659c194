#pragma once

#include <chrono>
#include <functional>

#include "stream/task_room.hpp"

namespace mrapp {

// A running mapper, combiner or reducer. One thread serves all three pipes, so none can deadlock.
// A script's failure throws mr::Error.
class Script {
 public:
  // Given blocks of whole lines, during feed() and finish().
  using Output = std::function<void(std::string_view lines)>;
  Script(const char* role, const Command& command, const StreamConfig& config, const TaskRoom& room,
         mr::Task& task, Output output);

  void feed(std::string_view bytes);
  // The same for small pieces.
  void add(std::string_view key, std::string_view separator, std::string_view value) {
    const std::size_t size = key.size() + separator.size() + value.size() + 1;
    if (size > waiting_.size() - waiting_size_) [[unlikely]] {
      for (const std::string_view piece : {key, separator, value, {"\n"}}) feed(piece);
      return;
    }
    char* next = waiting_.data() + std::exchange(waiting_size_, waiting_size_ + size);
    next += key.copy(next, key.size());
    for (const char byte : separator) *next++ = byte;
    next += value.copy(next, value.size());
    *next = '\n';
  }
  void finish();

 private:
  void serve(std::string_view& input, int milliseconds);
  void read_output();
  bool read_errors();
  void take_error_line(std::string_view line);
  std::string hint_for(int exit_status) const;
  void progress();
  [[noreturn]] void fail(const std::string& what, const std::string& hint = {});

  std::string name_;
  const Command& command_;
  const StreamConfig& config_;
  const TaskRoom& room_;
  mr::Task& task_;
  Output output_;
  std::unique_ptr<Process> process_;
  std::chrono::steady_clock::time_point moved_at_;
  bool exited_ = false;

  std::string waiting_ = std::string(128 << 10, '\0');
  std::size_t waiting_size_ = 0;
  std::string printed_;  // of which the first printed_size_ bytes are an unfinished line
  std::size_t printed_size_ = 0;
  std::string error_line_;
  ErrorTail error_tail_;
};

}  // namespace mrapp
