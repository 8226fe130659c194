#include "tasks.hpp"

#include "column.hpp"
#include "running_task.hpp"
#include "values.hpp"

namespace mr::python {
namespace {

// Takes what user code has returned or yielded to its Output.
class Emitter {
 public:
  Emitter(RunningTask& task, std::unique_ptr<Output> output, bool takes_columns)
      : probe_(task.host().probe()), output_(std::move(output)), takes_columns_(takes_columns) {}

  Output& output() const { return *output_; }

  // None is no record; a list, a set or an iterator is many; anything else is one.
  void emit_all(const py::object& result) {
    PyObject* const given = result.ptr();
    if (PyGen_Check(given) || PyIter_Check(given) != 0) return emit_each(result);
    if (given == Py_None) return;
    const bool is_many = !PyTuple_Check(given) &&
                         (PyList_Check(given) || PyAnySet_Check(given) || PyRange_Check(given) ||
                          PyDictViewSet_Check(given) || PyDictValues_Check(given));
    is_many ? emit_each(py::iter(result)) : emit(result);
  }

  void emit(py::handle record) {
    probe_.beat();
    PyTuple_Check(record.ptr()) && !takes_columns_ ? output_->write(record) : emit_any(record);
  }

 private:
  [[gnu::noinline]] void emit_any(py::handle record) {
    if (PyTuple_Check(record.ptr())) {
      if (!has_columns(record)) return output_->write(record);
      for (ColumnRows rows(record); rows.next();) output_->write_row(rows.row());
    } else if (takes_columns_ && is_dict_of_columns(record)) {
      output_->write_table(converter("to_arrow")(record));
    } else {
      is_table(record) ? output_->write_table(record) : output_->write(record);
    }
  }

  // Lists do not count, since a row may hold only lists.
  static bool is_dict_of_columns(py::handle record) {
    if (!PyDict_Check(record.ptr()) || PyDict_GET_SIZE(record.ptr()) == 0) return false;
    bool has_array = false;
    for (const auto [name, member] : py::reinterpret_borrow<py::dict>(record)) {
      if (!is_column(member)) return false;
      has_array |= !PyList_Check(member.ptr());
    }
    return has_array;
  }

  void emit_each(const py::object& records) {
    while (const py::object record = next_of(records)) {
      try {
        emit(record);
      } catch (py::error_already_set& error) {
        if (!PyGen_Check(records.ptr())) throw;
        // So that the traceback shows which yield it was.
        const py::object frame = records.attr("gi_frame");
        error.restore();
        PyTraceBack_Here(reinterpret_cast<PyFrameObject*>(frame.ptr()));
        throw py::error_already_set();
      }
    }
  }

  detail::Probe& probe_;
  const std::unique_ptr<Output> output_;
  const bool takes_columns_;
};

// What a map and a reduce have in common: the user's function, from begin_task to end_task.
template <class Input>
class PythonTask : public detail::UserTask<Input> {
 public:
  PythonTask(detail::TaskHost& host, Steps steps, SharedObject step, bool takes_columns)
      : steps_(std::move(steps)), step_(std::move(step)), takes_columns_(takes_columns) {
    const Gil gil;
    task_.emplace(host);
  }
  ~PythonTask() override {
    const Gil gil;
    emitter_.reset();
    function_ = end_ = {};
    task_.reset();
  }

  void setup() override {
    task_->run([&] {
      detail::TaskHost& host = task_->host();
      emitter_.emplace(
          *task_,
          host.pairs() == nullptr
              ? steps_.sink.open(host)
              : open_shuffle(*host.pairs(), steps_.make_fold ? steps_.make_fold() : nullptr),
          takes_columns_);
      if (!step_) return;
      const py::object loaded = step_.get().attr("load")();
      function_ = loaded.attr("function");
      end_ = loaded.attr("end_task");
      spreads_ = loaded.attr("spreads").cast<bool>();
      emitter_->emit_all(loaded.attr("begin_task")());
    });
  }

  std::uint64_t teardown() override {
    task_->run([&] {
      if (end_) emitter_->emit_all(end_());
      emitter_->output().finish();
    });
    return emitter_->output().records();
  }

 protected:
  const Steps steps_;
  const SharedObject step_;
  const bool takes_columns_;
  std::optional<RunningTask> task_;
  std::optional<Emitter> emitter_;
  py::object function_;
  py::object end_;
  bool spreads_ = false;  // the function takes a record's fields, and not the tuple
};

class PythonMapper final : public PythonTask<const detail::Records> {
 public:
  PythonMapper(detail::TaskHost& host, const Steps& steps, const SharedObject& step,
               const Source& source)
      : PythonTask(host, steps, step, source.emits_columns),
        convert_(source.make_converter()),
        batch_size_(source.batch_size > 0 && host.maps_singly() ? 1 : source.batch_size),
        is_borrowed_(source.is_borrowed) {}

  void process(const detail::Records& records) override {
    task_->run([&] {
      detail::Probe& probe = task_->host().probe();
      for (auto spans = records.spans; !spans.empty();) {
        probe.reach(records.offset + spans[0].begin);
        const auto taken = spans.first(std::clamp<std::size_t>(batch_size_, 1, spans.size()));
        spans = spans.subspan(taken.size());
        map(batch_size_ == 0 ? convert_(records, taken[0]) : batch_of(records, taken));
        task_->pass_on_interruption();
      }
    });
  }

 private:
  py::object batch_of(const detail::Records& records, std::span<const detail::RecordSpan> spans) {
    py::list batch;
    for (const detail::RecordSpan span : spans) batch.append(convert_(records, span));
    return batch;
  }

  void map(const py::object& record) {
    const Loan loan(is_borrowed_ ? record : py::object());
    emitter_->emit_all(spreads_ && PyTuple_Check(record.ptr())
                           ? checked(PyObject_Call(function_.ptr(), record.ptr(), nullptr))
                           : call(function_, record));
  }

  const Converter convert_;
  const std::size_t batch_size_;
  const bool is_borrowed_;
};

class PythonReducer final : public PythonTask<detail::KeyGroups> {
 public:
  PythonReducer(detail::TaskHost& host, const Steps& steps, const SharedObject& step)
      : PythonTask(host, steps, step, false) {}

  void process(detail::KeyGroups& groups) override {
    task_->run([&] {
      // A Python combiner's results are values like any other.
      const auto fold = !step_ || steps_.fold_is_built_in ? steps_.make_fold() : nullptr;
      ValueStream values(groups, *task_, fold.get());
      while (groups.next_key()) {
        py::object key = key_of(groups.first());
        if (steps_.group) key = call(steps_.group.get(), key);
        if (step_) {
          reduce(key, values.begin_key());
          values.end_key();
          task_->pass_on_interruption();
        } else {
          fold->start(groups.current().value());
          while (groups.next_value()) fold->add(groups.current().value());
          emitter_->output().write_pair(key, fold->value());
        }
      }
    });
  }

 private:
  // What is returned is the key's value. A tuple could be meant as that or as the pair, so only the
  // pair is taken.
  void reduce(const py::object& key, py::handle values) {
    const py::object result = call(function_, key, values);
    PyObject* const given = result.ptr();
    if (PyIter_Check(given) != 0 || given == Py_None || is_table(result))
      return emitter_->emit_all(result);
    if (!PyTuple_CheckExact(given)) return emitter_->output().write_pair(key, result);
    const auto fields = fields_of(result);
    if (fields.empty() || PyObject_RichCompareBool(fields[0], key.ptr(), Py_EQ) != 1) {
      PyErr_Clear();
      raise(PyExc_TypeError,
            "reduce returned a tuple that does not start with its key; return (key, value), or "
            "yield each record");
    }
    emitter_->emit(result);
  }
};

}  // namespace

std::unique_ptr<detail::Mapper> make_mapper(detail::TaskHost& host, const Steps& steps,
                                            const SharedObject& step, const Source& source) {
  return std::make_unique<PythonMapper>(host, steps, step, source);
}

std::unique_ptr<detail::Reducer> make_reducer(detail::TaskHost& host, const Steps& steps,
                                              const SharedObject& step) {
  return std::make_unique<PythonReducer>(host, steps, step);
}

}  // namespace mr::python
