#include "column.hpp"

#include <algorithm>
#include <optional>

#include "arrow_abi.hpp"
#include "mr/detail/numbers.hpp"

namespace mr::python {
namespace {

template <class T>
void read_number(const char* bytes, Scalar& item) {
  if constexpr (std::is_floating_point_v<T>) {
    item.kind = Scalar::Kind::real;
    item.real = detail::load<T>(bytes);
  } else {
    item.kind = Scalar::Kind::integer;
    item.integer = detail::load<T>(bytes);  // NOLINT(bugprone-signed-char-misuse): it is a number
  }
}

using ArrowGetter = void (*)(const arrow::Array&, std::int64_t index, Scalar&);

const char* buffer_of(const arrow::Array& array, std::int64_t number) {
  return static_cast<const char*>(array.buffers[number]);
}

bool bit_at(const char* bits, std::int64_t index) {
  return (static_cast<unsigned char>(bits[index / 8]) >> (index % 8) & 1U) != 0;
}

template <class T>
void get_number(const arrow::Array& array, std::int64_t index, Scalar& item) {
  read_number<T>(buffer_of(array, 1) + index * sizeof(T), item);
}

void get_date(const arrow::Array& array, std::int64_t index, Scalar& item) {
  get_number<std::int32_t>(array, index, item);
  item.kind = Scalar::Kind::date;
}

void get_boolean(const arrow::Array& array, std::int64_t index, Scalar& item) {
  item.kind = Scalar::Kind::boolean;
  item.integer = bit_at(buffer_of(array, 1), index) ? 1 : 0;
}

template <class Offset, Scalar::Kind Result>
void get_string(const arrow::Array& array, std::int64_t index, Scalar& item) {
  const auto [begin, end] =
      detail::load<std::array<Offset, 2>>(buffer_of(array, 1) + index * sizeof(Offset));
  item.kind = Result;
  item.bytes = {buffer_of(array, 2) + begin, static_cast<std::size_t>(end - begin)};
}

// A view has 16 bytes: the size, and either the string or its prefix, buffer and offset.
template <Scalar::Kind Result>
void get_view(const arrow::Array& array, std::int64_t index, Scalar& item) {
  const char* const view = buffer_of(array, 1) + 16 * index;
  const auto [size, prefix, buffer, offset] = detail::load<std::array<std::int32_t, 4>>(view);
  item.kind = Result;
  item.bytes = {size <= 12 ? view + 4 : buffer_of(array, 2 + buffer) + offset,
                static_cast<std::size_t>(size)};
}

ArrowGetter getter_for(const arrow::Schema& schema) {
  constexpr auto text = Scalar::Kind::text;
  constexpr auto bytes = Scalar::Kind::bytes;
  constexpr std::pair<std::string_view, ArrowGetter> getters[] = {
      {"c", get_number<std::int8_t>},
      {"C", get_number<std::uint8_t>},
      {"s", get_number<std::int16_t>},
      {"S", get_number<std::uint16_t>},
      {"i", get_number<std::int32_t>},
      {"I", get_number<std::uint32_t>},
      {"l", get_number<std::int64_t>},
      {"L", get_number<std::uint64_t>},
      {"f", get_number<float>},
      {"g", get_number<double>},
      {"b", get_boolean},
      {"tdD", get_date},
      {"u", get_string<std::int32_t, text>},
      {"U", get_string<std::int64_t, text>},
      {"vu", get_view<text>},
      {"z", get_string<std::int32_t, bytes>},
      {"Z", get_string<std::int64_t, bytes>},
      {"vz", get_view<bytes>}};
  for (const auto& [format, getter] : getters) {
    if (format == schema.format) return getter;
  }
  return nullptr;
}

class ArrowColumn final : public Column {
 public:
  explicit ArrowColumn(const py::object& column) {
    if (py::hasattr(column, "__arrow_c_array__")) {
      const py::tuple capsules = column.attr("__arrow_c_array__")();
      schema_.take(inside<arrow::Schema>(capsules[0], "arrow_schema"));
      chunk_.take(inside<arrow::Array>(capsules[1], "arrow_array"));
    } else {
      stream_.take(
          inside<arrow::Stream>(column.attr("__arrow_c_stream__")(), "arrow_array_stream"));
      check(stream_.schema(&stream_, &schema_));
    }
    get_ = getter_for(schema_);
    if (schema_.dictionary != nullptr) look_up_ = getter_for(*schema_.dictionary);
  }

  bool is_readable() const {
    return get_ != nullptr && (schema_.dictionary == nullptr || look_up_ != nullptr);
  }

  bool next(Scalar& item) override {
    while (row_ == chunk_.length) {
      if (!next_chunk()) return false;
    }
    if (read(get_, chunk_, row_++, item) && look_up_ != nullptr)
      read(look_up_, *chunk_.dictionary, static_cast<std::int64_t>(item.integer), item);
    return true;
  }

 private:
  template <class T>
  static T& inside(const py::object& capsule, const char* name) {
    void* const pointer = PyCapsule_GetPointer(capsule.ptr(), name);
    if (pointer == nullptr) throw py::error_already_set();
    return *static_cast<T*>(pointer);
  }

  // False if it is null.
  static bool read(ArrowGetter get, const arrow::Array& array, std::int64_t row, Scalar& item) {
    const char* const validity = array.null_count == 0 ? nullptr : buffer_of(array, 0);
    if (validity != nullptr && !bit_at(validity, array.offset + row)) {
      item.kind = Scalar::Kind::none;
      return false;
    }
    get(array, array.offset + row, item);
    return true;
  }

  bool next_chunk() {
    chunk_.reset();
    row_ = 0;
    if (stream_.release != nullptr) check(stream_.next(&stream_, &chunk_));
    if (chunk_.release == nullptr) stream_.reset();
    return chunk_.release != nullptr;
  }

  void check(int result) {
    if (result == 0) return;
    const char* const why = stream_.last_error(&stream_);
    raise(PyExc_OSError,
          std::string("cannot read a column: ") + (why != nullptr ? why : "no cause"));
  }

  arrow::Owned<arrow::Stream> stream_;
  arrow::Owned<arrow::Schema> schema_;
  arrow::Owned<arrow::Array> chunk_;
  ArrowGetter get_ = nullptr;
  ArrowGetter look_up_ = nullptr;
  std::int64_t row_ = 0;
};

class NumpyColumn final : public Column {
 public:
  // It must have one dimension, and hold booleans or numbers in this machine's byte order.
  explicit NumpyColumn(const py::buffer& array) : buffer_(array.request()) {
    constexpr std::string_view letters = "bBhHiIlLqQfd?";
    constexpr std::array readers{read_number<signed char>,  read_number<unsigned char>,
                                 read_number<short>,        read_number<unsigned short>,
                                 read_number<int>,          read_number<unsigned>,
                                 read_number<long>,         read_number<unsigned long>,
                                 read_number<long long>,    read_number<unsigned long long>,
                                 read_number<float>,        read_number<double>,
                                 read_number<unsigned char>};
    if (buffer_.format.size() == 1 && letters.find(buffer_.format[0]) != std::string_view::npos)
      read_ = readers.at(letters.find(buffer_.format[0]));
    is_boolean_ = buffer_.format == "?";
  }

  bool is_readable() const { return read_ != nullptr && buffer_.ndim == 1; }

  bool next(Scalar& item) override {
    if (row_ == buffer_.size) return false;
    read_(static_cast<const char*>(buffer_.ptr) + row_++ * buffer_.strides[0], item);
    if (is_boolean_) item = {Scalar::Kind::boolean, item.integer != 0 ? 1 : 0};
    return true;
  }

 private:
  const py::buffer_info buffer_;
  void (*read_)(const char*, Scalar&) = nullptr;
  bool is_boolean_ = false;
  py::ssize_t row_ = 0;
};

class ObjectColumn final : public Column {
 public:
  explicit ObjectColumn(const py::object& items) : items_(py::iter(items)) {}

  bool next(Scalar& item) override {
    object_ = next_of(items_);
    if (object_) item = scalar_.emplace(object_, Subclasses::keep);
    return static_cast<bool>(object_);
  }

 private:
  const py::object items_;
  py::object object_;
  std::optional<ScalarOf> scalar_;
};

bool is_plain(py::handle object) {
  PyObject* const item = object.ptr();
  return PyUnicode_Check(item) || PyLong_Check(item) || PyFloat_Check(item) ||
         PyTuple_Check(item) || PyDict_Check(item) || PyBytes_Check(item) || item == Py_None;
}

bool speaks_arrow(py::handle object) {
  return py::hasattr(object, "__arrow_c_array__") || py::hasattr(object, "__arrow_c_stream__");
}

bool is_series(py::handle object) {
  return !is_plain(object) && (speaks_arrow(object) || py::hasattr(object, "to_numpy")) &&
         !is_table(object);
}

// The fields of a record, with those of a tuple in it.
template <class Test>
bool any_field(py::handle field, Test test) {
  return PyTuple_Check(field.ptr()) ? std::ranges::any_of(fields_of(field), test) : test(field);
}

}  // namespace

std::unique_ptr<Column> make_column(const py::object& column) {
  if (PyList_Check(column.ptr())) return std::make_unique<ObjectColumn>(column);
  if (type_name(column) == "numpy.ndarray") {
    const auto kind = column.attr("dtype").attr("kind").cast<char>();
    if (std::string_view("biuf").find(kind) != std::string_view::npos) {
      if (auto numbers = std::make_unique<NumpyColumn>(column); numbers->is_readable())
        return numbers;
    }
  } else if (speaks_arrow(column)) {
    try {
      if (auto items = std::make_unique<ArrowColumn>(column); items->is_readable()) return items;
    } catch (const py::error_already_set& error) {
      // pandas needs pyarrow for this, and a column of one type.
      if (!error.matches(PyExc_Exception)) throw;
    }
  }
  return std::make_unique<ObjectColumn>(converter("simplify")(column));
}

bool is_table(py::handle object) {
  return !is_plain(object) && !PyList_Check(object.ptr()) && py::hasattr(object, "columns") &&
         py::hasattr(object, "shape");
}

bool is_column(py::handle object) {
  if (is_plain(object)) return false;
  if (PyList_Check(object.ptr()) || is_series(object)) return true;
  return py::hasattr(object, "__array__") && !is_table(object) &&
         !py::getattr(object, "ndim", py::int_(0)).equal(py::int_(0));
}

bool has_columns(py::handle tuple) {
  const auto fields = fields_of(tuple);
  return !fields.empty() &&
         (any_field(fields[0], is_column) || std::ranges::any_of(fields, [](py::handle field) {
            return any_field(field, is_series);
          }));
}

ColumnRows::ColumnRows(py::handle tuple) {
  const auto inner = [](PyObject* const& item) {
    return PyTuple_Check(item) ? fields_of(item) : std::span(&item, 1);
  };
  std::size_t count = 0;
  for (PyObject* const& item : fields_of(tuple)) count += inner(item).size();
  fields_.resize(count);
  Scalar* field = fields_.data();
  for (PyObject* const& item : fields_of(tuple)) {
    items_.push_back({{field, inner(item).size()}, PyTuple_Check(item) != 0});
    for (const py::handle each : inner(item)) {
      if (is_column(each)) {
        columns_.emplace_back(make_column(py::reinterpret_borrow<py::object>(each)), field++);
      } else {
        *field++ = *constants_.emplace_back(std::make_unique<ScalarOf>(each, Subclasses::keep));
      }
    }
  }
}

bool ColumnRows::next() {
  std::size_t read = 0;
  for (const auto& [column, field] : columns_) read += column->next(*field) ? 1U : 0U;
  if (read != 0 && read != columns_.size())
    raise(PyExc_ValueError, "the columns are of different lengths");
  return read != 0;
}

}  // namespace mr::python
