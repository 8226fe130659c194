// Why an attempt failed, in words that name the record.
#pragma once

#include <string>

#include "task/signals.hpp"
#include "task/task_executor.hpp"

namespace mr::detail {

// For the exception being handled.
TaskFailure failure_from_exception(const TaskEnvironment& environment, const TaskOrder& order,
                                   const Probe& probe);

// `what` is a verb phrase, such as "crashed with SIGSEGV".
TaskFailure failure_from_crash(const TaskEnvironment& environment, const TaskOrder& order,
                               const TaskWatch& watch, const std::string& what);

// "map task 3", or "reduce task 0".
std::string task_name(TaskId task, std::uint32_t maps);

}  // namespace mr::detail
