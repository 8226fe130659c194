// These two types are written on Python's C API, since pybind11's dispatch would triple their cost.
#include "values.hpp"

#include "value_codec.hpp"

namespace mr::python {
namespace {

struct ValuesObject {
  PyObject head;
  ValueStream* stream;
};

struct IteratorObject {
  PyObject head;
  PyObject* values;
  bool with_keys;
};

PyTypeObject* values_type = nullptr;
PyTypeObject* iterator_type = nullptr;

ValueStream*& stream_in(PyObject* values) {
  return reinterpret_cast<ValuesObject*>(values)->stream;
}

template <class Work>
PyObject* with_stream(PyObject* values, Work work) {
  ValueStream* const stream = stream_in(values);
  if (stream == nullptr) {
    PyErr_SetString(PyExc_RuntimeError, "values last only while their key is reduced; use list()");
    return nullptr;
  }
  try {
    return work(*stream).release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (...) {
    stream->task().interrupt();
  }
  return nullptr;
}

PyObject* next_value(PyObject* values, bool with_key) {
  return with_stream(values, [&](ValueStream& stream) { return stream.next(with_key); });
}

PyObject* make_iterator(PyObject* values, bool with_keys) {
  return with_stream(values, [&](const ValueStream& stream) {
    // A second loop would see nothing, and give a wrong result.
    if (stream.has_told_end())
      raise(PyExc_RuntimeError, "the values of a key can be read only once; use list(values)");
    py::object made = checked(PyType_GenericAlloc(iterator_type, 0));
    auto* const iterator = reinterpret_cast<IteratorObject*>(made.ptr());
    iterator->values = py::handle(values).inc_ref().ptr();
    iterator->with_keys = with_keys;
    return made;
  });
}

PyObject* iterate_values(PyObject* values) { return make_iterator(values, false); }
PyObject* iterate_items(PyObject* values, PyObject* /*none*/) {
  return make_iterator(values, true);
}
PyObject* next_of_values(PyObject* values) { return next_value(values, false); }

PyObject* next_of_iterator(PyObject* self) {
  const auto* const iterator = reinterpret_cast<IteratorObject*>(self);
  return next_value(iterator->values, iterator->with_keys);
}

void free_object(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  if (type == iterator_type) Py_XDECREF(reinterpret_cast<IteratorObject*>(self)->values);
  type->tp_free(self);
  Py_DECREF(type);
}

template <class Function>
PyType_Slot slot(int number, Function* function) {
  return {number, reinterpret_cast<void*>(function)};
}

PyTypeObject* make_type(const char* name, int size, std::vector<PyType_Slot> slots) {
  slots.insert(slots.end(), {slot(Py_tp_dealloc, free_object), {0, nullptr}});
  PyType_Spec spec{name, size, 0, Py_TPFLAGS_DEFAULT, slots.data()};
  auto* const type =
      reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
  type->tp_new = nullptr;
  return type;
}

}  // namespace

py::handle ValueStream::begin_key() {
  view_ = checked(PyType_GenericAlloc(values_type, 0));
  stream_in(view_.ptr()) = this;
  has_value_ = true;
  is_taken_ = has_told_end_ = false;
  return view_;
}

void ValueStream::end_key() {
  if (view_) stream_in(view_.ptr()) = nullptr;
}

py::object ValueStream::next(bool with_key) {
  if (has_value_ && std::exchange(is_taken_, false)) advance();
  has_told_end_ = !has_value_;
  if (!has_value_) return {};
  const py::object key = with_key ? key_of(groups_.current()) : py::object();
  std::string_view bytes = groups_.current().value();
  py::object value;
  if (fold_ == nullptr) {
    take_spelling(bytes);
    value = decode_value(bytes);
    is_taken_ = true;
  } else {
    whole_key_ = groups_.current().key();
    fold_->start(bytes);
    for (advance(); has_value_ && groups_.current().key() == whole_key_; advance())
      fold_->add(groups_.current().value());
    value = fold_->value();
  }
  return with_key ? pair_object(key, value) : value;
}

void bind_values(py::module_& module) {
  static std::array<PyMethodDef, 3> methods{
      {{"items", iterate_items, METH_NOARGS, "Each value with its whole key, as under group_by."},
       {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, nullptr},
       {}}};
  static char help[] = "The values of one key, in input order. They can be read once.";
  values_type = make_type("mrapp.Values", sizeof(ValuesObject),
                          {slot(Py_tp_iter, iterate_values), slot(Py_tp_iternext, next_of_values),
                           slot(Py_tp_methods, methods.data()), slot(Py_tp_doc, help)});
  iterator_type =
      make_type("mrapp.ValueIterator", sizeof(IteratorObject),
                {slot(Py_tp_iter, PyObject_SelfIter), slot(Py_tp_iternext, next_of_iterator)});
  module.attr("Values") = py::handle(reinterpret_cast<PyObject*>(values_type));
}

}  // namespace mr::python
