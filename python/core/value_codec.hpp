// Python's values as the items of a record file, which is also how they cross the shuffle.
#pragma once

#include "scalar.hpp"
#include "scratch.hpp"

namespace mr::python {

void encode_value(const Item& value, Scratch& out);
inline void encode_value(py::handle value, Scratch& out) {
  encode_value(ScalarOf(value, Subclasses::keep).item(), out);
}
py::object decode_value(std::string_view bytes);

// A pair is the key and the value of a record. Anything else is a key with no value.
void encode_record(py::handle record, Scratch& out);
py::object decode_record(std::string_view bytes);
// Of records that lie end to end.
void decode_records(std::string_view bytes, py::list& records);

}  // namespace mr::python
