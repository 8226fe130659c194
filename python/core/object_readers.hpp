// Readers whose records are Python objects already.
#pragma once

#include "source.hpp"

namespace mr::python {

// The Converter for both.
inline py::object object_in(const detail::Records& records, detail::RecordSpan /*span*/) {
  return *static_cast<const py::object*>(records.object);
}

// Gives the records of another reader in lists.
std::unique_ptr<detail::AnyReader> gather_batches(const Source& single, std::size_t size);

// Of a mrapp.Reader. With a `batch_size`, which may be 0 for the reader's choice, it gives batches.
Source python_source(const py::object& reader, const py::object& batch_size);

}  // namespace mr::python
