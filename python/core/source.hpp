// The formats of input, and how their records become Python objects.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "interpreter.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::python {

// Called with the interpreter's lock. It may keep state, so each user makes its own.
using Converter = std::function<py::object(const detail::Records&, detail::RecordSpan)>;

struct Source {
  std::string name;                                                 // empty for text records
  std::function<std::unique_ptr<detail::AnyReader>()> make_reader;  // the same
  std::function<Converter()> make_converter;
  std::optional<std::uint64_t> items;  // in place of files
  bool is_borrowed = false;            // a record is good for one call of map
  std::size_t batch_size = 0;          // if the mapper is to gather records into lists
  bool gives_batches = false;          // by its reader or its mapper
  bool emits_columns = false;          // its map may
};

// Closes a borrowed record, if it is given one, when its time is over.
class Loan {
 public:
  explicit Loan(py::object record) : record_(std::move(record)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (record_) Py_XDECREF(PyObject_CallMethod(record_.ptr(), "_close", nullptr));
  }

 private:
  const py::object record_;
};

// Of a reader whose records are of this type.
template <class Reader, class Convert>
Source source_of(std::string name, const Reader& reader, Convert convert) {
  Converter converter = [convert](const detail::Records& records,
                                  detail::RecordSpan /*span*/) mutable {
    return convert(*static_cast<const typename Reader::Record*>(records.object));
  };
  return {std::move(name), [reader] { return std::make_unique<Reader>(reader); },
          [converter] { return converter; }};
}

void bind_sources(py::module_& module);

}  // namespace mr::python
