#include "scalar.hpp"

#include <datetime.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "mr/detail/text.hpp"

namespace mr::python {
namespace {

using Kind = Scalar::Kind;

constexpr std::int64_t million = 1'000'000;
constexpr std::int64_t microseconds_a_day = 86'400 * million;

// No object is a date until that module has been imported.
bool is_date(PyObject* item) {
  if (PyDateTimeAPI == nullptr) {
    if (PyDict_GetItemString(PyImport_GetModuleDict(), "datetime") == nullptr) return false;
    PyDateTime_IMPORT;
    if (PyDateTimeAPI == nullptr) throw py::error_already_set();
  }
  return PyDate_Check(item);
}

py::object epoch(Kind kind) {
  if (PyDateTimeAPI == nullptr) PyDateTime_IMPORT;
  if (PyDateTimeAPI == nullptr) throw py::error_already_set();
  if (kind == Kind::date) return checked(PyDate_FromDate(1970, 1, 1));
  return checked(PyDateTimeAPI->DateTime_FromDateAndTime(
      1970, 1, 1, 0, 0, 0, 0, kind == Kind::utc_time ? PyDateTime_TimeZone_UTC : Py_None,
      PyDateTimeAPI->DateTimeType));
}

// Whole days, and the microseconds that are left.
std::pair<std::int64_t, std::int64_t> days_of(const Scalar& moment) {
  const auto count = static_cast<std::int64_t>(moment.integer);
  if (moment.kind == Kind::date) return {count, 0};
  const std::int64_t rest = (count % microseconds_a_day + microseconds_a_day) % microseconds_a_day;
  return {(count - rest) / microseconds_a_day, rest};
}

py::object date_object(const Scalar& moment) {
  const py::object start = epoch(moment.kind);
  const auto [days, rest] = days_of(moment);
  const py::object since = checked(PyDelta_FromDSU(
      static_cast<int>(days), static_cast<int>(rest / million), static_cast<int>(rest % million)));
  return checked(PyNumber_Add(start.ptr(), since.ptr()));
}

// Null unless it is a scalar of NumPy or Arrow for which Python has a type.
py::object unwrapped(py::handle item) {
  const std::string_view type = Py_TYPE(item.ptr())->tp_name;
  if (type.starts_with("pyarrow.lib.") && type.ends_with("Scalar")) return item.attr("as_py")();
  constexpr std::array plain{"numpy.int",     "numpy.uint",    "numpy.longlong", "numpy.ulonglong",
                             "numpy.float16", "numpy.float32", "numpy.float64",  "numpy.bool",
                             "numpy.str",     "numpy.bytes"};
  if (type == "numpy.datetime64") return converter("from_datetime64")(item);
  const bool known = std::ranges::any_of(plain, [&](auto name) { return type.starts_with(name); });
  return known ? item.attr("item")() : py::object();
}

void write_real(detail::ByteSink& out, double number) {
  if (std::isnan(number)) return out.write("nan");
  const double size = std::abs(number);
  const bool fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  char* const digits = out.reserve();
  char* const end = std::to_chars(digits, digits + detail::ByteSink::reserve_size, number,
                                  fixed ? std::chars_format::fixed : std::chars_format::scientific)
                        .ptr;
  out.commit(end);
  if (fixed && std::find(digits, end, '.') == end) out.write(".0");
}

void write_date(detail::ByteSink& out, const Scalar& moment) {
  const auto [days, rest] = days_of(moment);
  const std::tm parts = fmt::gmtime(days * 86'400 + rest / million);
  out.write(fmt::format("{:04}-{:%m-%d}", parts.tm_year + 1900, parts));
  if (moment.kind == Kind::date) return;
  out.write(fmt::format(" {:%H:%M:%S}", parts));
  if (rest % million != 0) out.write(fmt::format(".{:06}", rest % million));
  if (moment.kind == Kind::utc_time) out.write("+00:00");
}

}  // namespace

void ScalarOf::take_integer(PyObject* item) {
  kind = Kind::integer;
  int overflow = 0;
  integer = PyLong_AsLongLongAndOverflow(item, &overflow);
  if (overflow == 0) return;
  integer = PyLong_AsUnsignedLongLong(item);
  if (PyErr_Occurred() == nullptr) return;
  PyErr_Clear();
  kind = Kind::object;
  object = item;
}

void ScalarOf::take_text(PyObject* item) {
  kind = Kind::text;
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(item, &size)) {
    bytes = {text, static_cast<std::size_t>(size)};
    return;
  }
  PyErr_Clear();
  PyObject* encoded = PyUnicode_AsEncodedString(item, "utf-8", "surrogateescape");
  if (encoded == nullptr) {
    PyErr_Clear();
    kind = Kind::surrogate_text;
    encoded = PyUnicode_AsEncodedString(item, "utf-8", "surrogatepass");
  }
  kept_ = checked(encoded);
  bytes = {PyBytes_AS_STRING(encoded), static_cast<std::size_t>(PyBytes_GET_SIZE(encoded))};
}

void ScalarOf::take_date(PyObject* item) {
  const py::handle moment(item);
  // A pandas Timestamp may be finer than a datetime.
  if (!py::getattr(moment, "nanosecond", py::int_(0)).equal(py::int_(0))) return;
  kind = !PyDateTime_Check(item)                ? Kind::date
         : moment.attr("utcoffset")().is_none() ? Kind::time
                                                : Kind::utc_time;
  const py::object since = checked(PyNumber_Subtract(item, epoch(kind).ptr()));
  const auto part = [&](const char* name) { return since.attr(name).cast<std::int64_t>(); };
  integer = kind == Kind::date ? part("days")
                               : part("days") * microseconds_a_day + part("seconds") * million +
                                     part("microseconds");
}

void ScalarOf::take_other(PyObject* item, Subclasses subclasses) {
  const auto is = [&](PyTypeObject& type) {
    return Py_TYPE(item) == &type ||
           (subclasses == Subclasses::convert && PyType_IsSubtype(Py_TYPE(item), &type) != 0);
  };
  kind = Kind::object;
  object = item;
  if (PyTuple_CheckExact(item) || PyDict_CheckExact(item) || PyList_CheckExact(item)) return;
  if (is(PyFloat_Type)) {
    kind = Kind::real;
    real = PyFloat_AS_DOUBLE(item);
  } else if (item == Py_None) {
    kind = Kind::none;
  } else if (PyBool_Check(item)) {
    kind = Kind::boolean;
    integer = item == Py_True ? 1 : 0;
  } else if (is(PyUnicode_Type)) {
    take_text(item);
  } else if (is(PyLong_Type)) {
    take_integer(item);
  } else if (is(PyBytes_Type)) {
    kind = Kind::bytes;
    bytes = {PyBytes_AS_STRING(item), static_cast<std::size_t>(PyBytes_GET_SIZE(item))};
  } else if (subclasses == Subclasses::convert && is_date(item)) {
    take_date(item);
  } else if (py::object plain = unwrapped(item); plain && plain.ptr() != item) {
    kept_ = plain;
    take_other(plain.ptr(), subclasses);
  }
}

py::object integer_object(__int128_t number) {
  if (number == static_cast<std::int64_t>(number))
    return checked(PyLong_FromLongLong(static_cast<std::int64_t>(number)));
  return (py::int_(static_cast<std::int64_t>(number >> 64U)) << py::int_(64)) +
         py::int_(static_cast<std::uint64_t>(number));
}

py::object to_object(const Scalar& scalar) {
  switch (scalar.kind) {
    case Kind::none:
      return py::none();
    case Kind::boolean:
      return py::bool_(scalar.integer != 0);
    case Kind::integer:
      return integer_object(scalar.integer);
    case Kind::real:
      return py::float_(scalar.real);
    case Kind::text:
      return text_object(scalar.bytes);
    case Kind::surrogate_text:
      return checked(
          PyUnicode_DecodeUTF8(scalar.bytes.data(), std::ssize(scalar.bytes), "surrogatepass"));
    case Kind::bytes:
      return bytes_object(scalar.bytes);
    case Kind::object:
      return py::reinterpret_borrow<py::object>(scalar.object);
    default:
      return date_object(scalar);
  }
}

py::object to_object(const Item& item) {
  if (!item.is_tuple) return to_object(item.fields[0]);
  py::tuple tuple(item.fields.size());
  for (std::size_t i = 0; i < item.fields.size(); ++i) tuple[i] = to_object(item.fields[i]);
  return tuple;
}

py::list text_objects(const std::vector<std::string>& texts) {
  py::list list;
  for (const std::string& text : texts) list.append(text_object(text));
  return list;
}

std::string bytes_of(py::handle text) {
  const ScalarOf scalar(text, Subclasses::convert);
  if (!scalar.is_text() && scalar.kind != Kind::bytes)
    raise(PyExc_TypeError, "a str or bytes is needed, not " + type_name(text));
  return std::string(scalar.bytes);
}

std::vector<std::string> bytes_of_each(py::handle texts) {
  std::vector<std::string> all;
  for (const py::handle text : texts) all.push_back(bytes_of(text));
  return all;
}

void write_scalar(detail::ByteSink& out, const Scalar& scalar) {
  switch (scalar.kind) {
    case Kind::none:
      return;
    case Kind::boolean:
      return out.write(scalar.integer != 0 ? "True" : "False");
    case Kind::integer:
      if (scalar.integer < 0)
        return detail::write_number(out, static_cast<std::int64_t>(scalar.integer));
      return detail::write_number(out, static_cast<std::uint64_t>(scalar.integer));
    case Kind::real:
      return write_real(out, scalar.real);
    case Kind::date:
    case Kind::time:
    case Kind::utc_time:
      return write_date(out, scalar);
    default:
      return out.write(scalar.bytes);
  }
}

}  // namespace mr::python
