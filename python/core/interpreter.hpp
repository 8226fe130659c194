// Python as the engine's threads meet it: its lock, its objects and its exceptions.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <string>

namespace mr::python {

namespace py = pybind11;

// Holds the interpreter's lock, on any thread. A thread keeps its Python state between uses.
class Gil {
 public:
  Gil();
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// A reference that can be copied and dropped without the lock. The thread that speaks to MPI copies
// jobs, and must never wait for a task that holds the lock.
class SharedObject {
 public:
  SharedObject() = default;
  explicit SharedObject(py::object object);

  py::handle get() const { return object_.get(); }
  explicit operator bool() const { return object_ && object_.get() != Py_None; }

 private:
  std::shared_ptr<PyObject> object_;
};

// Takes the result of a call of Python's C API.
inline py::object checked(PyObject* result) {
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

template <class... Objects>
py::object call(py::handle function, const Objects&... objects) {
  PyObject* arguments[] = {nullptr, objects.ptr()...};
  return checked(PyObject_Vectorcall(function.ptr(), arguments + 1,
                                     sizeof...(objects) | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr));
}

// Null at the end.
inline py::object next_of(py::handle iterator) {
  PyObject* const item = PyIter_Next(iterator.ptr());
  if (item == nullptr && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(item);
}

[[noreturn]] void raise(PyObject* type, const std::string& message);
inline std::string type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

// A function of mrapp._convert, which is imported when it is first needed.
py::object converter(const char* name);

// Throws what the engine expects in place of a Python exception.
[[noreturn]] void throw_for_engine(const py::error_already_set& error);

// How the engine calls Python.
template <class Work>
decltype(auto) in_python(Work work) {
  const Gil gil;
  try {
    return work();
  } catch (const py::error_already_set& error) {
    throw_for_engine(error);
  }
}

void flush_standard_streams();

// While one lasts on the main thread, as under --local, Ctrl-C reaches the Python code.
class Interruptible {
 public:
  Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();
};

void bind_interpreter(py::module_& module);

}  // namespace mr::python
