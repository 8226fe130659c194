// What mrapp/_tables.py is built on.
#pragma once

#include "mr/cells.hpp"
#include "source.hpp"

namespace mr::python {

// None is the current time.
Timestamp timestamp_of(py::handle time);

// Each record is a cell, or with `make_row` what that makes of a list of cells.
Source table_source(const Filter& filter, const RowRange& range, const py::object& cell_type,
                    const py::object& make_row);

void bind_tables(py::module_& module);

}  // namespace mr::python
