#include "datasets.hpp"

#include <pybind11/stl.h>

#include "mr/datasets.hpp"
#include "scalar.hpp"

namespace mr::python {
namespace {

// The engine's block, which is gone once map has returned.
class LentRows {
 public:
  explicit LentRows(const Rows& rows) : rows_(&rows) {}

  const Rows* operator->() const {
    if (rows_ == nullptr)
      raise(PyExc_RuntimeError, "a block lasts for one call of map; keep its arrays instead");
    return rows_;
  }
  void close() { rows_ = nullptr; }

 private:
  const Rows* rows_;
};

template <class T>
py::object copy_of(std::span<const T> numbers) {
  return checked(PyByteArray_FromStringAndSize(reinterpret_cast<const char*>(numbers.data()),
                                               static_cast<Py_ssize_t>(numbers.size_bytes())));
}

// `type` is NumPy's kind and size, such as "f8".
template <class... Numbers>
py::object read_as(const LentRows& rows, std::size_t dataset, const std::string& member,
                   const std::string& type, bool decoded) {
  py::object bytes;
  const auto read = [&]<class T>(T /*zero*/) {
    const char kind = std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
    if (type != kind + std::to_string(sizeof(T))) return;
    bytes = copy_of(decoded ? rows->get<T>(dataset, member) : rows->stored<T>(dataset, member));
  };
  (read(Numbers{}), ...);
  if (!bytes) raise(PyExc_TypeError, "a dataset is read as integers, float32 or float64");
  return bytes;
}

// Each is its name, NumPy's kind, the size of a number, and the width or 0.
using Described = std::vector<std::tuple<std::string, char, std::size_t, std::size_t>>;

std::vector<detail::Column> dataset_columns(const Described& described) {
  std::vector<detail::Column> columns;
  for (const auto& [name, kind, size, width] : described)
    columns.push_back({name, {kind == 'f', kind != 'u', size}, width});
  return columns;
}

}  // namespace

Source dataset_source(const py::object& names, bool any_axis, const py::object& wrap) {
  Source source = source_of(
      "datasets", Datasets(bytes_of_each(names), any_axis ? Cut::any_axis : Cut::first_axis),
      [wrap = SharedObject(wrap)](const Rows& rows) { return wrap.get()(LentRows(rows)); });
  source.is_borrowed = true;
  return source;
}

void bind_datasets(py::module_& module) {
  using std::size_t;
  py::class_<LentRows>(module, "Rows")
      .def("close", &LentRows::close)
      .def("names",
           [](const LentRows& rows) {
             py::list names;
             for (size_t i = 0; i < rows->datasets(); ++i) names.append(text_object(rows->name(i)));
             return names;
           })
      .def("shape", [](const LentRows& rows, size_t dataset) { return rows->shape(dataset); })
      .def("origin", [](const LentRows& rows, size_t dataset) { return rows->origin(dataset); })
      .def("extent", [](const LentRows& rows, size_t dataset) { return rows->extent(dataset); })
      .def("holds_integers",
           [](const LentRows& rows, size_t dataset, const std::string& member) {
             return rows->holds_integers(dataset, member);
           })
      .def("missing",
           [](const LentRows& rows, size_t dataset, const std::string& member) {
             return copy_of(rows->missing(dataset, member));
           })
      .def("read", read_as<double, float, std::int64_t, std::uint64_t, std::int32_t, std::uint32_t,
                           std::int16_t, std::uint16_t, std::int8_t, std::uint8_t>);

  py::class_<detail::DatasetFile, std::shared_ptr<detail::DatasetFile>>(module, "DatasetFile")
      .def(py::init([](py::handle path, const Described& columns) {
        return detail::create_datasets(bytes_of(path), dataset_columns(columns));
      }))
      .def("append",
           [](detail::DatasetFile& file, size_t column, const py::buffer& array) {
             const py::buffer_info rows = array.request();
             for (py::ssize_t row = 0; row < rows.shape.at(0); ++row)
               file.append(column, static_cast<const char*>(rows.ptr) + row * rows.strides[0]);
           })
      .def("close", &detail::DatasetFile::close);
  module.def("join_datasets",
             [](py::handle path, const Described& columns, py::handle directory, py::handle parts) {
               detail::join_datasets(bytes_of(path), dataset_columns(columns), bytes_of(directory),
                                     bytes_of_each(parts));
             });
}

}  // namespace mr::python
