#include "interpreter.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <optional>
#include <vector>

#include "mr/detail/embedding.hpp"
#include "scalar.hpp"

namespace mr::python {
namespace {

// References that were dropped without the lock.
struct Dropped {
  std::mutex mutex;
  std::vector<PyObject*> objects;
  std::atomic<bool> any{false};
};
Dropped& dropped = *new Dropped;  // threads may outlast the process's destructors

void release_dropped() {
  std::vector<PyObject*> objects;
  {
    const std::lock_guard lock(dropped.mutex);
    objects.swap(dropped.objects);
    dropped.any = false;
  }
  for (PyObject* object : objects) Py_DECREF(object);
}

void drop(PyObject* object) {
  if (object == nullptr) return;
  if (PyGILState_Check() != 0) return Py_DecRef(object);
  const std::lock_guard lock(dropped.mutex);
  dropped.objects.push_back(object);
  dropped.any = true;
}

struct ErrorType {
  Status status;
  const char* name;
  const char* help;
  PyObject* type = nullptr;
};
std::array<ErrorType, 3> error_types{
    {{Status::failed, "Failed", "A task failed too often, or a table or a file could not be used."},
     {Status::refused, "Refused", "The options or the input are wrong, and nothing was started."},
     {Status::stopped, "Stopped", "A signal or the time limit stopped the job. It can resume."}}};

PyObject* last_failure = nullptr;
std::atomic<int> interruptible{0};
std::atomic<bool> interrupted{false};

bool on_main_thread() { return gettid() == getpid(); }

class PythonInterpreter final : public detail::Interpreter {
 public:
  void before_fork() override {
    across_fork.emplace();
    flush_standard_streams();
    PyOS_BeforeFork();
    dropped.mutex.lock();
  }
  void after_fork_in_parent() override { end_fork(PyOS_AfterFork_Parent); }
  void after_fork_in_child() override { end_fork(PyOS_AfterFork_Child); }
  void abandon_thread() override {
    if (PyGILState_Check() != 0) PyEval_SaveThread();
  }
  void interrupt() override {
    if (interruptible == 0) return;
    // Any thread may get the signal, but a busy Python 3.11 sees only the main thread's interrupt.
    if (gettid() != getpid() && tgkill(getpid(), getpid(), SIGINT) == 0) return;
    interrupted = true;
    PyErr_SetInterrupt();
  }

 private:
  static void end_fork(void (*tell_python)()) {
    dropped.mutex.unlock();
    tell_python();
    across_fork.reset();
  }

  static inline thread_local std::optional<Gil> across_fork;
};

}  // namespace

Gil::Gil() : state_(PyGILState_Ensure()) {
  thread_local bool is_kept = false;
  if (!std::exchange(is_kept, true)) PyGILState_Ensure();
  if (dropped.any.load(std::memory_order_relaxed)) release_dropped();
}

SharedObject::SharedObject(py::object object) : object_(object.release().ptr(), drop) {}

void raise(PyObject* type, const std::string& message) {
  PyErr_SetObject(type, text_object(message).ptr());
  throw py::error_already_set();
}

py::object converter(const char* name) { return py::module_::import("mrapp._convert").attr(name); }

void throw_for_engine(const py::error_already_set& error) {
  if (error.matches(PyExc_KeyboardInterrupt) && interrupted.exchange(false))
    throw detail::Cancelled{};
  if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
  for (const ErrorType& each : error_types) {
    if (error.matches(each.type)) throw Error(each.status, bytes_of(py::str(error.value())));
  }
  Py_XSETREF(last_failure, error.value().inc_ref().ptr());
  std::string description = type_name(error.value());
  try {
    description = bytes_of(converter("describe")(error.value()));
  } catch (const py::error_already_set&) {
    description += ", whose traceback cannot be shown";
  }
  if (description == "bdb.BdbQuit") throw Error(Status::failed, "the debugger was quit");
  throw std::runtime_error(description);
}

void flush_standard_streams() {
  const py::error_scope pending;
  for (const char* name : {"stdout", "stderr"}) {
    if (PyObject* stream = PySys_GetObject(name))
      Py_XDECREF(PyObject_CallMethod(stream, "flush", nullptr));
    PyErr_Clear();
  }
}

Interruptible::Interruptible() { interruptible += on_main_thread() ? 1 : 0; }
Interruptible::~Interruptible() { interruptible -= on_main_thread() ? 1 : 0; }

void bind_interpreter(py::module_& module) {
  detail::use_interpreter(*new PythonInterpreter);

  const py::object base = checked(PyErr_NewExceptionWithDoc(
      "mrapp.Error", "What mrapp raises: Failed, Refused or Stopped.", nullptr, nullptr));
  module.attr("Error") = base;
  for (ErrorType& each : error_types) {
    each.type = PyErr_NewExceptionWithDoc((std::string("mrapp.") + each.name).c_str(), each.help,
                                          base.ptr(), nullptr);
    module.attr(each.name) = py::handle(each.type);
  }
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is pybind11's
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      for (const ErrorType& each : error_types) {
        if (each.status == error.status())
          PyErr_SetObject(each.type, text_object(error.what()).ptr());
      }
    }
  });
  module.def("take_last_failure", [] {
    return last_failure == nullptr ? py::none() : checked(std::exchange(last_failure, nullptr));
  });
}

}  // namespace mr::python
