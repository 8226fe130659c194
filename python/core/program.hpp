// The ways to run a job: as a program, inside one, and on lists.
#pragma once

#include "interpreter.hpp"

namespace mr::python {

void bind_program(py::module_& module);

}  // namespace mr::python
