// Where the records of a Python map or reduce go.
#pragma once

#include <functional>
#include <memory>

#include "fold.hpp"
#include "mr/detail/job_spec.hpp"

namespace mr::python {

// Every call is made with the interpreter's lock.
class Output {
 public:
  virtual ~Output() = default;

  virtual void write(py::handle record) = 0;
  virtual void write_pair(py::handle key, py::handle value) { write(pair_object(key, value)); }
  // A record that came from columns.
  virtual void write_row(std::span<const Item> fields);
  // Unless a writer knows better, each row is a dict.
  virtual void write_table(py::handle table);
  virtual void finish() {}

  std::uint64_t records() const { return records_; }

 protected:
  std::uint64_t records_ = 0;
};

// A format of output.
struct Sink {
  std::function<std::unique_ptr<Output>(detail::TaskHost&)> open;
  WriterTraits traits;
  decltype(detail::JobSpec::join_parts) join;
};

// Of a map that has a reduce after it. `fold` may be null.
std::unique_ptr<Output> open_shuffle(detail::PairSink& pairs, std::unique_ptr<Fold> fold);

void bind_outputs(py::module_& module);

}  // namespace mr::python
