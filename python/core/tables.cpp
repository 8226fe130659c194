#include "tables.hpp"

#include <pybind11/stl.h>

#include <mutex>

#include "communicator.hpp"
#include "mr/table.hpp"
#include "scalar.hpp"

namespace mr::python {
namespace {

// For a call that waits for a tablet server.
using Waits = py::call_guard<py::gil_scoped_release>;

py::object cell_object(py::handle type, const Cell& cell) {
  return tuple_of(type, text_object(cell.row), text_object(cell.column), bytes_object(cell.value),
                  integer_object(cell.time));
}

py::list cell_objects(py::handle type, const Row& row) {
  py::list cells;
  for (const Cell& cell : row) cells.append(cell_object(type, cell));
  return cells;
}

template <class Work>
auto while_waiting(Work work) {
  const py::gil_scoped_release released;
  return work();
}

// The cells of a scan, a list at a time.
class CellLists {
 public:
  explicit CellLists(Scanner scanner) : scanner_(std::move(scanner)) {}

  py::list next(py::handle type) {
    constexpr std::size_t most_bytes = 256 << 10;
    struct Copy {
      std::string row, column, value;
      Timestamp time;
    };
    std::vector<Copy> copies;
    while_waiting([&] {
      for (std::size_t bytes = 0; bytes < most_bytes && !has_ended_;) {
        const Cell* const cell = scanner_.next();
        has_ended_ = cell == nullptr;
        if (has_ended_) break;
        copies.push_back({std::string(cell->row), std::string(cell->column),
                          std::string(cell->value), cell->time});
        bytes += 100 + cell->row.size() + cell->column.size() + cell->value.size();
      }
    });
    py::list cells;
    for (const Copy& copy : copies)
      cells.append(cell_object(type, {copy.row, copy.column, copy.time, copy.value}));
    return cells;
  }

 private:
  Scanner scanner_;
  bool has_ended_ = false;
};

// A BatchWriter flushes as it is destroyed, and may throw then. Python cannot take that.
class ClosableWriter {
 public:
  explicit ClosableWriter(BatchWriter writer) : writer_(std::move(writer)) {}
  ClosableWriter(const ClosableWriter&) = delete;
  ClosableWriter& operator=(const ClosableWriter&) = delete;
  ~ClosableWriter() {
    try {
      while_waiting([&] { close(); });
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
      PyErr_WriteUnraisable(nullptr);
    }
  }

  void apply(const RowMutation& mutation) {
    const std::lock_guard lock(mutex_);
    open().apply(mutation);
  }
  void flush() {
    const std::lock_guard lock(mutex_);
    open().flush();
  }
  void close() {
    const std::lock_guard lock(mutex_);
    if (!writer_) return;
    const BatchWriter last(std::move(*writer_));
    writer_.reset();
  }

 private:
  BatchWriter& open() {
    if (!writer_) throw std::invalid_argument("the writer is closed");
    return *writer_;
  }

  std::mutex mutex_;
  std::optional<BatchWriter> writer_;
};

void bind_arguments(py::module_& module) {
  using py::handle;
  py::class_<Family>(module, "Family", "A family of columns, and how long it keeps their versions.")
      .def(py::init<std::string, std::uint32_t, std::uint64_t, bool>(), py::arg("name"),
           py::arg("versions") = 0, py::arg("age") = 0, py::arg("compressed") = true)
      .def_readonly("name", &Family::name)
      .def_readonly("versions", &Family::versions, "Of each column, the newest; 0 keeps all.")
      .def_readonly("age", &Family::age, "In seconds; 0 keeps a cell for ever.")
      .def_readonly("compressed", &Family::compressed);
  py::class_<Filter>(module, "Filter")
      .def(py::init([](handle columns, handle qualifier, Timestamp from,
                       std::optional<Timestamp> until, std::optional<std::uint32_t> versions) {
        return Filter{bytes_of_each(columns),
                      qualifier.is_none() ? std::nullopt : std::optional(bytes_of(qualifier)), from,
                      until.value_or(end_of_time), versions.value_or(all_versions)};
      }));
  py::class_<RowRange>(module, "RowRange")
      .def(py::init([](handle start, handle end, handle prefix) {
        const RowRange given{bytes_of(start), bytes_of(end)};
        RowRange range = RowRange::with_prefix(bytes_of(prefix));
        range.start = std::max(range.start, given.start);
        if (range.end.empty() || (!given.end.empty() && given.end < range.end))
          range.end = given.end;
        return range;
      }));

  constexpr auto same = py::return_value_policy::reference;
  py::class_<RowMutation>(module, "Mutation", "Changes to one row: in order, and all or none.")
      .def(py::init([](handle row) { return RowMutation(bytes_of(row)); }), py::arg("row"))
      .def(
          "set",
          [](RowMutation& row, handle column, handle value, handle time) {
            return &row.set(bytes_of(column), bytes_of(value), timestamp_of(time));
          },
          py::arg("column"), py::arg("value"), py::arg("time") = py::none(), same)
      .def(
          "add",
          [](RowMutation& row, handle column, std::int64_t amount) {
            return &row.add(bytes_of(column), amount);
          },
          py::arg("column"), py::arg("amount") = 1, same, "Adds to a counter, which starts at 0.")
      .def(
          "delete_column",
          [](RowMutation& row, handle column, Timestamp from, std::optional<Timestamp> until) {
            return &row.delete_column(bytes_of(column), from, until.value_or(end_of_time));
          },
          py::arg("column"), py::arg("since") = 0, py::arg("until") = py::none(), same)
      .def("delete_family", &RowMutation::delete_family, py::arg("family"), same)
      .def("delete_row", &RowMutation::delete_row, same);
}

void bind_table(py::module_& module) {
  using py::handle;
  py::class_<CellLists>(module, "CellLists").def("next", &CellLists::next);
  py::class_<ClosableWriter>(module, "BatchWriter")
      .def("apply", &ClosableWriter::apply, Waits())
      .def("flush", &ClosableWriter::flush, Waits())
      .def("close", &ClosableWriter::close, Waits());
  py::class_<Table>(module, "Table")
      .def("name", &Table::name)
      .def("families", &Table::families, Waits())
      .def("apply", &Table::apply, Waits())
      .def("writer",
           [](const Table& table) {
             return while_waiting([&] { return std::make_unique<ClosableWriter>(table.writer()); });
           })
      .def("increment",
           [](const Table& table, handle row, handle column, std::int64_t amount) {
             return while_waiting([&, key = bytes_of(row), name = bytes_of(column)] {
               return table.increment(key, name, amount);
             });
           })
      .def("check_and_mutate",
           [](const Table& table, handle column, handle expected, const RowMutation& mutation) {
             const auto value =
                 expected.is_none() ? std::nullopt : std::optional(bytes_of(expected));
             return while_waiting([&, name = bytes_of(column)] {
               return table.check_and_mutate(name, value, mutation);
             });
           })
      .def("get_many",
           [](const Table& table, handle keys, const Filter& filter, handle cell_type) {
             py::list rows;
             for (const Row& row : while_waiting(
                      [&, wanted = bytes_of_each(keys)] { return table.get_many(wanted, filter); }))
               rows.append(cell_objects(cell_type, row));
             return rows;
           })
      .def(
          "scan",
          [](const Table& table, const RowRange& range, const Filter& filter, std::uint64_t limit) {
            return CellLists(table.scan(range, filter, limit));
          },
          Waits());
}

void bind_database(py::module_& module) {
  using Names = std::vector<std::string>;
  using std::string;
  py::class_<Database>(module, "Database")
      .def_static("current", &Database::current)
      .def_static("open",
                  [](py::handle directory, const string& role) {
                    return Database::open(bytes_of(directory), role);
                  })
      .def("tables", &Database::tables, Waits())
      .def("table", &Database::table, Waits())
      .def("create",
           [](const Database& db, const string& name, const std::vector<Family>& families,
              std::optional<std::uint64_t> tablet_size, py::handle splits, bool may_exist) {
             const TableOptions options{tablet_size.value_or(TableOptions{}.tablet_size),
                                        bytes_of_each(splits), may_exist};
             return while_waiting([&] { return db.create(name, families, options); });
           })
      .def(
          "alter",
          [](const Database& db, const string& name, const std::vector<Family>& set,
             const Names& drop, std::uint64_t size) {
            db.alter(name, {set, drop, size});
          },
          Waits())
      .def("drop", &Database::drop, Waits())
      .def("compact", &Database::compact, Waits())
      .def("barrier", &Database::barrier, Waits());
  module.def("with_database", [](py::handle directory, const string& role, py::handle store,
                                 py::handle comm, const py::object& body) {
    const Options options{.store = bytes_of(store), .db = bytes_of(directory), .role = role};
    return while_waiting([&, ranks = communicator_of(comm)] {
      return with_database(options, ranks,
                           [&](const Database& db) { in_python([&] { body(db); }); });
    });
  });
}

}  // namespace

Timestamp timestamp_of(py::handle time) {
  if (time.is_none()) return current_time;
  const Timestamp given = PyLong_AsLongLong(checked(PyNumber_Index(time.ptr())).ptr());
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  if (given < 0) raise(PyExc_ValueError, "a cell's time cannot be negative");
  return given;
}

Source table_source(const Filter& filter, const RowRange& range, const py::object& cell_type,
                    const py::object& make_row) {
  const SharedObject type(cell_type);
  if (make_row.is_none()) {
    return source_of("table cells", TableCells(filter, range),
                     [type](const Cell& cell) { return cell_object(type.get(), cell); });
  }
  return source_of("table rows", TableRows(filter, range),
                   [type, make = SharedObject(make_row)](const Row& row) {
                     return call(make.get(), cell_objects(type.get(), row));
                   });
}

void bind_tables(py::module_& module) {
  bind_arguments(module);
  bind_table(module);
  bind_database(module);
}

}  // namespace mr::python
