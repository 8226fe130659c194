#pragma once

#include "output.hpp"

namespace mr::python {

// open(path) gives a mrapp.PartWriter. With no `extension` the part is no file. With a
// `joined_name`, rank 0 calls join(path, directory, parts) at the end.
Sink python_sink(const py::object& open, const std::string& extension,
                 const std::string& joined_name, const py::object& join);

// The name of an Arrow type and its buffers, if the items are all int64, all float or all ASCII and
// none is None. Otherwise None.
py::object arrow_buffers(const py::object& items);

}  // namespace mr::python
