#include "output.hpp"

#include <set>

#include "column.hpp"
#include "mr/detail/record_blocks.hpp"
#include "mr/record_file.hpp"
#include "mr/table_jobs.hpp"
#include "tables.hpp"
#include "text_output.hpp"
#include "value_codec.hpp"

namespace mr::python {
namespace {

class ShuffleOutput final : public Output {
 public:
  ShuffleOutput(detail::PairSink& pairs, std::unique_ptr<Fold> fold)
      : pairs_(pairs), fold_(std::move(fold)) {}

  void write(py::handle record) override {
    if (PyTuple_Check(record.ptr()) && fields_of(record).size() == 2) [[likely]] {
      return write_pair(fields_of(record)[0], fields_of(record)[1]);
    }
    if (!PyDict_Check(record.ptr())) {
      refuse(PyTuple_Check(record.ptr()) ? "a tuple of " + std::to_string(fields_of(record).size())
                                         : "a " + type_name(record));
    }
    for (const auto [key, value] : py::reinterpret_borrow<py::dict>(record)) write_pair(key, value);
  }
  void write_pair(py::handle key, py::handle value) override {
    add(ScalarOf(key, Subclasses::convert).item(), ScalarOf(value, Subclasses::keep).item());
  }
  void write_row(std::span<const Item> fields) override {
    if (fields.size() != 2) refuse(std::to_string(fields.size()) + " columns");
    add(fields[0], fields[1]);
  }
  void write_table(py::handle table) override {
    const py::tuple columns = converter("columns_of")(table);
    for (ColumnRows rows(columns); rows.next();) write_row(rows.row());
  }

 private:
  [[noreturn]] static void refuse(const std::string& given) {
    raise(PyExc_TypeError, "a map that has a reduce after it gives (key, value), not " + given);
  }

  void add(const Item& key, const Item& value) {
    const std::string_view key_bytes = key_.encode(key);
    value_.clear();
    key_.put_spelling(value_);
    fold_ ? fold_->encode(value, value_) : encode_value(value, value_);
    pairs_.add<false, false>(key_bytes, value_.view());
  }

  detail::PairSink& pairs_;
  const std::unique_ptr<Fold> fold_;
  KeyEncoder key_;
  Scratch value_;
};

class RecordFileOutput final : public Output {
 public:
  explicit RecordFileOutput(detail::TaskHost& host) : part_(*host.text()) { blocks_.begin(part_); }

  void write(py::handle record) override {
    bytes_.clear();
    encode_record(record, bytes_);
    blocks_.add(part_, bytes_.view());
    ++records_;
  }
  void finish() override { blocks_.end(part_); }

 private:
  detail::ByteSink& part_;
  detail::BlockWriter blocks_;
  Scratch bytes_;
};

class CellOutput final : public Output {
 public:
  explicit CellOutput(detail::TaskHost& host) : part_(host) { table_.begin(part_); }

  void write(py::handle record) override {
    fields_.clear();
    gather(record);
    if (fields_.size() != 3 && fields_.size() != 4)
      raise(PyExc_TypeError, "a cell is (row, column, value) or (row, column, value, time)");
    const Timestamp time = fields_.size() == 4 ? timestamp_of(fields_[3]) : current_time;
    table_.write(part_, bytes_of(fields_[0]), bytes_of(fields_[1]), bytes_of(fields_[2]), time);
    ++records_;
  }
  void finish() override { table_.end(part_); }

 private:
  void gather(py::handle field) {
    const Nesting nesting;
    if (!PyTuple_Check(field.ptr())) return fields_.push_back(field);
    for (PyObject* each : fields_of(field)) gather(each);
  }

  Part part_;
  TableOutput table_;
  std::vector<py::handle> fields_;
};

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

// Gives a writer in Python its records a list at a time.
class PythonOutput final : public Output {
 public:
  explicit PythonOutput(py::object part) : part_(std::move(part)) {}

  void write(py::handle record) override {
    constexpr std::size_t most_weight = 4 << 20;
    pending_.append(snapshot_of(record));
    ++records_;
    if ((weight_ += weight_of(record, 4)) > most_weight) flush();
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
  void flush() {
    weight_ = 0;
    if (!pending_.empty()) part_.attr("write")(std::exchange(pending_, py::list()));
  }

  const py::object part_;
  py::list pending_;
  std::size_t weight_ = 0;
};

// WriterTraits holds views, and a stuck task may use them after its job has ended.
std::string_view lasting(const std::string& name) {
  static auto& names = *new std::set<std::string>;
  return *names.insert(name).first;
}

template <class Made>
Sink sink_of(const WriterTraits& traits) {
  return {[](detail::TaskHost& host) { return std::make_unique<Made>(host); }, traits};
}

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

}  // namespace

void Output::write_row(std::span<const Item> fields) {
  py::tuple record(fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i) record[i] = to_object(fields[i]);
  write(record);
}

void Output::write_table(py::handle table) {
  for (const py::handle row : converter("rows_of")(table)) write(row);
}

std::unique_ptr<Output> open_shuffle(detail::PairSink& pairs, std::unique_ptr<Fold> fold) {
  return std::make_unique<ShuffleOutput>(pairs, std::move(fold));
}

void bind_outputs(py::module_& module) {
  py::class_<Sink>(module, "Sink")
      .def_static("text", [] { return sink_of<TextOutput>({}); })
      .def_static("json_lines", [] { return sink_of<JsonOutput>({.extension = ".jsonl"}); })
      .def_static("record_file",
                  [] { return sink_of<RecordFileOutput>(RecordFile<int, int>::writer_traits); })
      .def_static("table", [] { return sink_of<CellOutput>(TableOutput::writer_traits); })
      .def_static("python", python_sink);
}

}  // namespace mr::python
