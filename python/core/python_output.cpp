#include "python_output.hpp"

#include <set>

namespace mr::python {
namespace {

// Near enough to bound a list of records.
std::size_t weight_of(py::handle object, int depth) {
  PyObject* const item = object.ptr();
  if (PyLong_CheckExact(item) || PyFloat_CheckExact(item)) return 32;
  if (PyUnicode_Check(item)) return 56 + static_cast<std::size_t>(PyUnicode_GET_LENGTH(item));
  if (PyBytes_Check(item)) return 40 + static_cast<std::size_t>(PyBytes_GET_SIZE(item));
  std::size_t weight = 64;
  if (depth > 0 && PyDict_Check(item)) {
    for (const auto member : py::reinterpret_borrow<py::dict>(object))
      weight += 32 + weight_of(member.second, depth - 1);
  } else if (depth > 0 && (PyTuple_Check(item) || PyList_Check(item))) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(item); ++i)
      weight += weight_of(PySequence_Fast_GET_ITEM(item, i), depth - 1);
  } else if (PyObject_CheckBuffer(item) != 0) {
    weight += py::getattr(object, "nbytes", py::int_(0)).cast<std::size_t>();
  }
  return weight;
}

// A copy of the lists, dicts and arrays in a record, since a map may fill and yield the same one
// again.
py::object snapshot_of(py::handle object) {
  PyObject* const item = object.ptr();
  auto same = py::reinterpret_borrow<py::object>(object);
  if (PyLong_CheckExact(item) || PyFloat_CheckExact(item) || PyUnicode_CheckExact(item))
    return same;
  const Nesting nesting;
  if (PyDict_Check(item)) {
    py::object copy = PyDict_CheckExact(item) ? checked(PyDict_Copy(item)) : object.attr("copy")();
    for (const auto [name, member] : py::reinterpret_borrow<py::dict>(object)) {
      if (const py::object own = snapshot_of(member); !own.is(member)) copy[name] = own;
    }
    return copy;
  }
  if (!PyList_CheckExact(item) && !PyTuple_CheckExact(item))
    return type_name(object) == "numpy.ndarray" ? object.attr("copy")() : same;
  py::object copy = PyList_Check(item) ? checked(PySequence_List(item)) : py::object();
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(item); ++i) {
    py::object own = snapshot_of(PySequence_Fast_GET_ITEM(item, i));
    if (own.ptr() == PySequence_Fast_GET_ITEM(item, i)) continue;
    if (!copy) copy = checked(PySequence_List(item));
    PyList_SetItem(copy.ptr(), i, own.release().ptr());
  }
  return !copy ? same : PyList_Check(item) ? copy : py::tuple(copy);
}

// Gives a writer in Python its records a list at a time. If it has write_pairs(), it gets pairs as
// two lists, since a million tuples would keep the garbage collector busy.
class PythonOutput final : public Output {
 public:
  explicit PythonOutput(py::object part)
      : part_(std::move(part)), takes_pairs_(py::hasattr(part_, "write_pairs")) {}

  void write(py::handle record) override {
    if (takes_pairs_ && PyTuple_CheckExact(record.ptr()) && fields_of(record).size() == 2)
      return write_pair(fields_of(record)[0], fields_of(record)[1]);
    if (!keys_.empty()) flush();
    keep(record, pending_);
    end_record();
  }
  void write_pair(py::handle key, py::handle value) override {
    if (!takes_pairs_) return Output::write_pair(key, value);
    if (keys_.empty()) flush();
    keep(key, keys_);
    keep(value, pending_);
    end_record();
  }
  void write_table(py::handle table) override {
    if (!py::hasattr(part_, "write_table")) return Output::write_table(table);
    flush();
    part_.attr("write_table")(converter("to_arrow")(table));
    records_ += py::len(table);
  }
  void finish() override {
    flush();
    part_.attr("close")();
  }

 private:
  void keep(py::handle item, py::list& list) {
    list.append(snapshot_of(item));
    weight_ += weight_of(item, 4);
  }
  void end_record() {
    constexpr std::size_t most_weight = 4 << 20;
    ++records_;
    if (weight_ > most_weight) flush();
  }
  void flush() {
    if (std::exchange(weight_, 0) == 0) return;
    const py::list keys = std::exchange(keys_, py::list());
    const py::list rest = std::exchange(pending_, py::list());
    keys.empty() ? part_.attr("write")(rest) : part_.attr("write_pairs")(keys, rest);
  }

  const py::object part_;
  const bool takes_pairs_;
  py::list keys_;
  py::list pending_;  // their values, or whole records
  std::size_t weight_ = 0;
};

// WriterTraits holds views, and a stuck task may use them after its job has ended.
std::string_view lasting(const std::string& name) {
  static auto& names = *new std::set<std::string>;
  return *names.insert(name).first;
}

}  // namespace

Sink python_sink(const py::object& open, const std::string& extension,
                 const std::string& joined_name, const py::object& join) {
  Sink sink{[open = SharedObject(open)](detail::TaskHost& host) {
              return std::make_unique<PythonOutput>(open.get()(text_object(host.part_path())));
            },
            {lasting(extension), true, !extension.empty(), lasting(joined_name)}};
  if (joined_name.empty()) return sink;
  sink.join = [join = SharedObject(join)](const std::string& path, const std::string& directory,
                                          const std::vector<std::string>& parts) {
    in_python([&] { join.get()(text_object(path), text_object(directory), text_objects(parts)); });
  };
  return sink;
}

py::object arrow_buffers(const py::object& items) {
  Scratch fixed;
  Scratch text;
  std::optional<Scalar::Kind> kind;
  for (const py::handle item : items) {
    const ScalarOf field(item, Subclasses::keep);
    if (field.kind != kind.value_or(field.kind)) return py::none();
    kind = field.kind;
    if (field.kind == Scalar::Kind::integer && field.fits_int64()) {
      fixed.put_number(static_cast<std::int64_t>(field.integer));
    } else if (field.kind == Scalar::Kind::real) {
      fixed.put_number(field.real);
    } else if (ascii_in(item.ptr()) && text.view().size() + field.bytes.size() < INT32_MAX) {
      fixed.put_number(static_cast<std::int32_t>(text.view().size()));
      text.write(field.bytes);
    } else {
      return py::none();
    }
  }
  if (kind != Scalar::Kind::text)
    return py::make_tuple(kind == Scalar::Kind::real ? "double" : "int64",
                          bytes_object(fixed.view()));
  fixed.put_number(static_cast<std::int32_t>(text.view().size()));
  return py::make_tuple("string", bytes_object(fixed.view()), bytes_object(text.view()));
}

}  // namespace mr::python
