#pragma once

#include <exception>
#include <optional>

#include "interpreter.hpp"
#include "mr/task.hpp"

namespace mr::python {

// One attempt, as Python code reaches it through mrapp.task(). Make and destroy it with the
// interpreter's lock.
class RunningTask {
 public:
  // Where a Python reader is, since the offset in a planned split tells a user nothing.
  struct Place {
    std::string split;
    std::uint64_t first = 0;
    std::uint64_t count = 0;
  };

  explicit RunningTask(detail::TaskHost& host);
  RunningTask(const RunningTask&) = delete;
  RunningTask& operator=(const RunningTask&) = delete;
  ~RunningTask();

  // That of this thread, or null. It needs no lock.
  static RunningTask* of_this_thread();
  // Also for a thread that user code has started. Raises if there is none.
  static RunningTask& current();

  detail::TaskHost& host() const { return host_; }
  MapTask& engine() { return task_; }

  // Calls user code. What the engine threw meanwhile comes out, even if that code has caught it.
  template <class Work>
  void run(Work work) {
    const Gil gil;
    try {
      work();
    } catch (const py::error_already_set& error) {
      pass_on_interruption();
      note_place(error);
      throw_for_engine(error);
    }
    pass_on_interruption();
  }

  // For the exception being handled, which the engine threw when user code called it.
  void interrupt();
  void pass_on_interruption() const {
    if (interruption_) std::rethrow_exception(interruption_);
  }

  Place place;

 private:
  void note_place(const py::error_already_set& error) const;

  detail::TaskHost& host_;
  MapTask task_;
  RunningTask* const outer_;  // a task may run a job on a list
  const Interruptible interruptible_;
  std::exception_ptr interruption_;
};

void bind_running_task(py::module_& module);

}  // namespace mr::python
