#include "running_task.hpp"

#include <fmt/format.h>

#include "scalar.hpp"

namespace mr::python {
namespace {

thread_local RunningTask* task_of_thread = nullptr;
RunningTask* newest_task = nullptr;
PyObject* interruption_type = nullptr;

// It holds nothing, so one that user code keeps is never stale.
struct TaskView {};

MapTask& map_task() {
  if (!RunningTask::current().host().is_map())
    raise(PyExc_RuntimeError, "only a map has an input file");
  return RunningTask::current().engine();
}

template <class Work>
void call_engine(Work work) {
  RunningTask& task = RunningTask::current();
  try {
    work(task.engine());
  } catch (const std::logic_error&) {
    throw;  // the caller's mistake
  } catch (...) {
    task.interrupt();
    throw py::error_already_set();
  }
}

void add_to_counter(py::handle name, py::handle amount) {
  const long long term = PyLong_AsLongLong(checked(PyNumber_Index(amount.ptr())).ptr());
  if (term == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  const ScalarOf text(name, Subclasses::convert);
  if (!text.is_text()) raise(PyExc_TypeError, "the name of a counter is a str");
  std::int64_t& counter = RunningTask::current().engine().counter(text.bytes);
  std::int64_t sum = 0;
  if (__builtin_add_overflow(counter, term, &sum))
    raise(PyExc_OverflowError, "a counter must fit in 64 bits");
  counter = sum;
}

}  // namespace

RunningTask::RunningTask(detail::TaskHost& host)
    : host_(host), task_(host), outer_(std::exchange(task_of_thread, this)) {
  newest_task = this;
}

RunningTask::~RunningTask() {
  task_of_thread = outer_;
  if (newest_task == this) newest_task = outer_;
  // The process may end without Python's own exit.
  flush_standard_streams();
}

RunningTask* RunningTask::of_this_thread() { return task_of_thread; }

RunningTask& RunningTask::current() {
  RunningTask* const task = task_of_thread != nullptr ? task_of_thread : newest_task;
  if (task == nullptr) raise(PyExc_RuntimeError, "this is only for map and reduce, while they run");
  return *task;
}

void RunningTask::interrupt() {
  interruption_ = std::current_exception();
  PyErr_SetNone(interruption_type);
}

void RunningTask::note_place(const py::error_already_set& error) const {
  if (place.count == 0) return;
  const std::string records = place.count == 1 ? fmt::format("record {}", place.first)
                                               : fmt::format("records {} to {}", place.first,
                                                             place.first + place.count - 1);
  if (PyObject_SetAttrString(error.value().ptr(), "_mrapp_place",
                             text_object(records + " of " + place.split).ptr()) != 0)
    PyErr_Clear();
}

void bind_running_task(py::module_& module) {
  interruption_type = PyErr_NewExceptionWithDoc(
      "mrapp.Interrupted", "The engine is ending the task.", PyExc_BaseException, nullptr);
  const auto engine = [] { return &RunningTask::current().engine(); };
  py::class_<TaskView>(module, "Task", "The attempt that is running. mrapp.task() gives it.")
      .def_property_readonly(
          "index", [=](TaskView) { return engine()->task_index(); },
          "The number of the map task, or of the partition.")
      .def_property_readonly(
          "attempt", [=](TaskView) { return engine()->attempt(); },
          "It differs between the attempts of one launch.")
      .def_property_readonly(
          "partitions", [=](TaskView) { return engine()->partitions(); },
          "The number of reducers, which is 0 in a job with none.")
      .def_property_readonly(
          "memory", [=](TaskView) { return engine()->memory(); },
          "The worker's --memory, in bytes.")
      .def_property_readonly(
          "file", [](TaskView) { return text_object(map_task().file()); },
          "In a map, the path of the current record's file.")
      .def_property_readonly(
          "offset", [](TaskView) { return map_task().offset(); },
          "In a map, where the current record starts.")
      .def_property_readonly(
          "work_directory", [=](TaskView) { return text_object(engine()->work_directory()); },
          "An empty directory on scratch, which is removed when the attempt ends.")
      .def(
          "write_side_file",
          [](TaskView, py::handle name, py::handle data) {
            const std::string file = bytes_of(name);
            const std::string bytes = bytes_of(data);
            call_engine([&](MapTask& task) { task.write_side_file(file, bytes); });
          },
          py::arg("name"), py::arg("data"),
          "Appends to a file of the output, which appears only if this attempt wins.")
      .def(
          "write_named",
          [](TaskView, py::handle name, py::handle data) {
            const std::string output = bytes_of(name);
            const std::string bytes = bytes_of(data);
            call_engine([&](MapTask& task) { task.named(output).write(bytes); });
          },
          py::arg("name"), py::arg("data"),
          "Appends to this task's file of a named output, such as OUT/_rejects-m-00012.")
      .def(
          "keep_alive", [](TaskView) { call_engine([](MapTask& task) { task.keep_alive(); }); },
          "Restarts the clock of --task-timeout, and ends a task that was cancelled.");
  module.def(
      "task", [] { return TaskView{}; }, "The attempt that is running.");
  module.def("increment", add_to_counter, py::arg("name"), py::arg("amount") = 1,
             "Adds to a counter. Each task is counted once, however many times it runs.");
}

}  // namespace mr::python
