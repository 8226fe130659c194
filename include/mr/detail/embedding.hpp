// What a binding to another language needs of the engine, beside a JobSpec.
#pragma once

#include <string>
#include <vector>

#include "mr/detail/job_spec.hpp"

namespace mr::detail {

// The runtime in which user code runs. These do nothing, as for C++.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  // Around the fork of a task's child, on the task's thread.
  virtual void before_fork() {}
  virtual void after_fork_in_parent() {}
  virtual void after_fork_in_child() {}
  // In a signal handler, on a thread that will never go on. It must give up its locks.
  virtual void abandon_thread() {}
  // In the handler of SIGINT, on any thread.
  virtual void interrupt() {}
};

// It must last as long as the process.
void use_interpreter(Interpreter& interpreter);
Interpreter& interpreter();

// Whether a launcher started this process as one of several ranks.
bool is_one_of_several_ranks();
// Starts MPI as mr::main does, and finishes it when the process exits. Throws mr::Error.
void join_other_ranks();

// Reads a job's command line, without the program's name. Throws mr::Error.
Options parse_options(const JobSpec& job, const std::vector<std::string>& arguments);

}  // namespace mr::detail
