// The values of one key, as reduce is given them.
#pragma once

#include "fold.hpp"
#include "running_task.hpp"

namespace mr::python {

class ValueStream {
 public:
  // With a `fold`, all the values of a whole key become one.
  ValueStream(detail::KeyGroups& groups, RunningTask& task, Fold* fold)
      : groups_(groups), task_(task), fold_(fold) {}
  ValueStream(const ValueStream&) = delete;
  ValueStream& operator=(const ValueStream&) = delete;
  ~ValueStream() { end_key(); }

  // A mrapp.Values for the key that `groups` has moved to. It is of no use after end_key().
  py::handle begin_key();
  void end_key();

  // Null at the end. With `with_key`, the pair of the whole key and the value.
  py::object next(bool with_key);
  bool has_told_end() const { return has_told_end_; }
  RunningTask& task() const { return task_; }

 private:
  void advance() { has_value_ = groups_.next_value(); }

  detail::KeyGroups& groups_;
  RunningTask& task_;
  Fold* const fold_;
  py::object view_;
  std::string whole_key_;
  bool has_value_ = false;
  bool is_taken_ = false;  // the current one
  bool has_told_end_ = false;
};

void bind_values(py::module_& module);

}  // namespace mr::python
