// The columns of Arrow, Polars, pandas and NumPy, read with no Python object for each item.
#pragma once

#include <memory>

#include "scalar.hpp"

namespace mr::python {

class Column {
 public:
  virtual ~Column() = default;
  // False at the end. The item lasts until the next call.
  virtual bool next(Scalar& item) = 0;
};

// A type that has no Scalar, such as a list or a decimal, is read through Python's objects.
std::unique_ptr<Column> make_column(const py::object& column);

// Whether it is a table, a record batch or a data frame.
bool is_table(py::handle object);
// Whether a tuple stands for many records. A NumPy array or a list can be one value, so it counts
// as a column only beside another column, or where a key would be.
bool has_columns(py::handle tuple);
bool is_column(py::handle object);

// Reads such a tuple a row at a time. A field that is no column is the same in every row.
class ColumnRows {
 public:
  explicit ColumnRows(py::handle tuple);

  bool next();
  std::span<const Item> row() const { return items_; }

 private:
  std::vector<std::pair<std::unique_ptr<Column>, Scalar*>> columns_;
  std::vector<std::unique_ptr<ScalarOf>> constants_;
  std::vector<Scalar> fields_;
  std::vector<Item> items_;
};

}  // namespace mr::python
