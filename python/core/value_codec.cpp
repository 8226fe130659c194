#include "value_codec.hpp"

#include "mr/detail/tagged.hpp"

namespace mr::python {
namespace {

namespace tag = detail::tag;

// What C++ has no type for is an alternative of a variant, beyond any that a program would have.
enum class Alternative : std::uint8_t { bytes = 0xf0, list, dict, pickled, no_value };

py::handle pickle_function(const char* name) {
  return py::object(py::module_::import("pickle").attr(name)).release();
}

void put_string(std::string_view text, Scratch& out) {
  out.put(tag::text);
  out.put_size(text.size());
  out.write(text);
}

void put_pickled(py::handle value, Scratch& out) {
  static PyObject* dumps = nullptr;  // an import may let go of the lock, so this has no guard
  if (dumps == nullptr) dumps = pickle_function("dumps").ptr();
  out.put_tagged(tag::alternative, Alternative::pickled);
  put_string(ScalarOf(call(dumps, value, py::int_(5)), Subclasses::keep).bytes, out);
}

void put_container(py::handle value, Scratch& out) {
  const bool is_dict = PyDict_CheckExact(value.ptr());
  if (!is_dict && !PyList_CheckExact(value.ptr()) && !PyTuple_CheckExact(value.ptr()))
    return put_pickled(value, out);
  const Nesting nesting;
  if (!PyTuple_CheckExact(value.ptr()))
    out.put_tagged(tag::alternative, is_dict ? Alternative::dict : Alternative::list);
  out.put(tag::open);
  if (is_dict) {
    for (const auto [name, member] : py::reinterpret_borrow<py::dict>(value)) {
      out.put(tag::open);
      encode_value(name, out);
      encode_value(member, out);
      out.put(tag::close);
    }
  } else {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(value.ptr()); ++i)
      encode_value(PySequence_Fast_GET_ITEM(value.ptr(), i), out);
  }
  out.put(tag::close);
}

void put_field(const Scalar& field, Scratch& out) {
  switch (field.kind) {
    case Scalar::Kind::none:
      return out.put(tag::absent);
    case Scalar::Kind::boolean:
      return out.put_tagged(tag::of_number<bool>(), field.integer != 0);
    case Scalar::Kind::integer:
      return out.put_tagged(
          field.fits_int64() ? tag::of_number<std::int64_t>() : tag::of_number<std::uint64_t>(),
          static_cast<std::uint64_t>(field.integer));
    case Scalar::Kind::real:
      return out.put_tagged(tag::of_number<double>(), field.real);
    case Scalar::Kind::bytes:
      out.put_tagged(tag::alternative, Alternative::bytes);
      [[fallthrough]];
    case Scalar::Kind::text:
      return put_string(field.bytes, out);
    case Scalar::Kind::object:
      return put_container(field.object, out);
    default:
      return put_pickled(to_object(field), out);
  }
}

class ValueDecoder {
 public:
  explicit ValueDecoder(std::string_view bytes) : plain_(bytes) {}

  // Null if it is the mark of no value.
  py::object item() {
    const char kind = take<char>();
    switch (kind) {
      case tag::of_number<std::int64_t>():
        return py::int_(take<std::int64_t>());
      case tag::text:
        return text_object(plain_.take_text());
      case tag::absent:
        return py::none();
      case tag::open:
        return checked(PyList_AsTuple(items().ptr()));
      case tag::alternative:
        return alternative(take<Alternative>());
      case tag::of_number<bool>():
        return py::bool_(take<std::uint8_t>() != 0);
      case tag::of_number<char>():
        return text_object(std::string(1, take<char>()));
      case tag::pointer:
        return bytes_object(plain_.take_text());
      default:
        return number<double, std::uint64_t, float, std::int32_t, std::uint32_t, std::int16_t,
                      std::uint16_t, std::int8_t, std::uint8_t>(kind);
    }
  }
  py::object present_item() { return require(item()); }
  py::object record() {
    py::object key = present_item();
    const py::object value = item();
    return value ? pair_object(key, value) : key;
  }
  bool at_end() const { return plain_.rest().empty(); }

 private:
  template <class T>
  static T require(T found) {
    if (!found) raise(PyExc_ValueError, "a record has a type that this program does not know");
    return found;
  }
  template <class T>
  T take() {
    T item{};
    plain_.visit(item);
    return item;
  }
  void expect(char kind) { require(take<char>() == kind); }

  template <class... Numbers>
  py::object number(char kind) {
    py::object found;
    ((kind == tag::of_number<Numbers>() && (found = py::cast(+take<Numbers>()))) || ...);
    return require(found);
  }

  py::list items() {
    const Nesting nesting;
    py::list all;
    while (!plain_.rest().starts_with(tag::close)) all.append(present_item());
    take<char>();
    return all;
  }

  py::object members() {
    const Nesting nesting;
    py::dict all;
    for (expect(tag::open); take<char>() == tag::open; expect(tag::close)) {
      const py::object name = present_item();
      all[name] = present_item();
    }
    return all;
  }

  py::object alternative(Alternative which) {
    switch (which) {
      case Alternative::bytes:
        expect(tag::text);
        return bytes_object(plain_.take_text());
      case Alternative::list:
        expect(tag::open);
        return items();
      case Alternative::dict:
        return members();
      case Alternative::pickled: {
        static PyObject* loads = nullptr;
        if (loads == nullptr) loads = pickle_function("loads").ptr();
        expect(tag::text);
        return call(loads, bytes_object(plain_.take_text()));
      }
      case Alternative::no_value:
        expect(tag::absent);
        return {};
      default: {
        const Nesting nesting;
        return present_item();
      }
    }
  }

  detail::Decoder<detail::Role::value> plain_;
};

}  // namespace

void encode_value(const Item& value, Scratch& out) {
  if (value.is_tuple) out.put(tag::open);
  for (const Scalar& field : value.fields) put_field(field, out);
  if (value.is_tuple) out.put(tag::close);
}

py::object decode_value(std::string_view bytes) { return ValueDecoder(bytes).present_item(); }

void encode_record(py::handle record, Scratch& out) {
  if (PyTuple_CheckExact(record.ptr()) && fields_of(record).size() == 2) {
    for (PyObject* half : fields_of(record)) encode_value(half, out);
    return;
  }
  encode_value(record, out);
  out.put_tagged(tag::alternative, Alternative::no_value);
  out.put(tag::absent);
}

py::object decode_record(std::string_view bytes) { return ValueDecoder(bytes).record(); }

void decode_records(std::string_view bytes, py::list& records) {
  for (ValueDecoder decoder(bytes); !decoder.at_end();) records.append(decoder.record());
}

}  // namespace mr::python
