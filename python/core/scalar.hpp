// One field of a key or value, whether it came from a Python object, a column or the shuffle.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter.hpp"
#include "mr/detail/numbers.hpp"
#include "mr/detail/sinks.hpp"

namespace mr::python {

struct Scalar {
  enum class Kind : std::uint8_t {
    none,
    boolean,
    integer,  // from -2^63 up to 2^64 - 1
    real,
    text,            // UTF-8, and any bytes that "surrogateescape" stood for
    surrogate_text,  // as "surrogatepass" gives it
    bytes,
    date,      // `integer` is days since 1970
    time,      // and here microseconds
    utc_time,  // the same, of a datetime that has a zone
    object,    // anything else
  };

  Kind kind = Kind::none;
  __int128_t integer = 0;
  double real = 0;
  std::string_view bytes;
  PyObject* object = nullptr;

  bool is_whole() const { return kind == Kind::integer || kind == Kind::boolean; }
  bool is_text() const { return kind == Kind::text || kind == Kind::surrogate_text; }
  bool fits_int64() const { return integer == static_cast<std::int64_t>(integer); }
};

// A key or value: one field, or a tuple of fields that came from columns.
struct Item {
  std::span<const Scalar> fields;
  bool is_tuple = false;
};

// If it is a str of ASCII, as most are.
inline std::optional<std::string_view> ascii_in(PyObject* item) {
  if (!PyUnicode_CheckExact(item) || !PyUnicode_IS_COMPACT_ASCII(item)) return std::nullopt;
  return std::string_view(static_cast<const char*>(PyUnicode_DATA(item)),
                          static_cast<std::size_t>(PyUnicode_GET_LENGTH(item)));
}

// Whether an IntEnum, a date and the like count as scalars, or must keep their own type.
enum class Subclasses : bool { keep, convert };

// A Python object as a Scalar, which lasts as long as both. NumPy's and Arrow's scalars count as
// Python's own.
class ScalarOf : public Scalar {
 public:
  ScalarOf(py::handle given, Subclasses subclasses) {
    PyObject* const item = given.ptr();
    if (const auto ascii = ascii_in(item)) {
      kind = Kind::text;
      bytes = *ascii;
    } else if (PyLong_CheckExact(item)) {
      take_integer(item);
    } else {
      take_other(item, subclasses);
    }
  }

  Item item() const { return {std::span<const Scalar>(static_cast<const Scalar*>(this), 1)}; }

 private:
  void take_integer(PyObject* item);
  void take_text(PyObject* item);
  void take_date(PyObject* item);
  void take_other(PyObject* item, Subclasses subclasses);

  py::object kept_;
};

py::object to_object(const Scalar& scalar);
py::object to_object(const Item& item);
py::object integer_object(__int128_t number);
inline bool is_ascii(std::string_view text) {
  std::uint64_t bits = 0;
  if (text.size() < 8) {
    for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  } else {
    bits = detail::load<std::uint64_t>(&text.back() - 7);
    for (std::size_t at = 0; at + 8 < text.size(); at += 8)
      bits |= detail::load<std::uint64_t>(&text[at]);
  }
  return (bits & 0x8080808080808080U) == 0;
}
// Bytes that are not UTF-8 become lone surrogates, which are written as those bytes again.
inline py::object text_object(std::string_view text) {
  if (text.size() < 2 || !is_ascii(text))
    return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
  py::object ascii = checked(PyUnicode_New(std::ssize(text), 127));
  std::memcpy(PyUnicode_DATA(ascii.ptr()), text.data(), text.size());
  return ascii;
}
inline py::object bytes_object(std::string_view bytes) {
  return checked(PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes)));
}
py::list text_objects(const std::vector<std::string>& texts);

// Of a str or bytes.
std::string bytes_of(py::handle text);
std::vector<std::string> bytes_of_each(py::handle texts);

// As str() would, but None is nothing. Not for an object. It needs no interpreter.
void write_scalar(detail::ByteSink& out, const Scalar& scalar);

inline std::span<PyObject* const> fields_of(py::handle tuple) {
  return {reinterpret_cast<PyTupleObject*>(tuple.ptr())->ob_item,
          static_cast<std::size_t>(PyTuple_GET_SIZE(tuple.ptr()))};
}

// Makes a named tuple, or with PyTuple_Type a plain one.
template <class... Objects>
py::object tuple_of(py::handle type, Objects... fields) {
  auto* const kind = reinterpret_cast<PyTypeObject*>(type.ptr());
  py::object tuple = checked(kind->tp_alloc(kind, sizeof...(fields)));
  Py_ssize_t index = 0;
  for (py::handle field : {fields.release()...})
    PyTuple_SET_ITEM(tuple.ptr(), index++, field.ptr());
  return tuple;
}

inline py::object pair_object(py::handle first, py::handle second) {
  return checked(PyTuple_Pack(2, first.ptr(), second.ptr()));
}

// Raises RecursionError where C++ would overflow its stack.
class Nesting {
 public:
  Nesting() {
    if (++depth > 200) {
      --depth;
      raise(PyExc_RecursionError, "a key or value nests more than 200 deep, or holds itself");
    }
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth; }

 private:
  static inline thread_local int depth = 0;
};

}  // namespace mr::python
