// Rows of CSV as dicts, in and out.
#pragma once

#include "mr/csv.hpp"
#include "output.hpp"
#include "source.hpp"

namespace mr::python {

// `format` is a mrapp.Csv.
Source csv_source(const py::object& format);
Sink csv_sink(const py::object& format);

}  // namespace mr::python
