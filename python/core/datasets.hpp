// HDF5 datasets as NumPy arrays, in and out.
#pragma once

#include "source.hpp"

namespace mr::python {

// Each record is wrap(rows).
Source dataset_source(const py::object& names, bool any_axis, const py::object& wrap);

void bind_datasets(py::module_& module);

}  // namespace mr::python
