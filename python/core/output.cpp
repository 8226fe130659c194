#include "output.hpp"

#include "column.hpp"
#include "csv_rows.hpp"
#include "mr/detail/record_blocks.hpp"
#include "mr/record_file.hpp"
#include "mr/table_jobs.hpp"
#include "python_output.hpp"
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
    write_items(record);
  }
  void write_pair(py::handle key, py::handle value) override {
    // A word and a count, which nothing else in a job outnumbers.
    const auto word = ascii_in(key.ptr());
    if (word && is_bare_text(*word) && PyLong_CheckExact(value.ptr()) && keeps_integers()) {
      int overflow = 0;
      const std::int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
      if (overflow == 0) return add_integer(*word, number);
    }
    add_objects(key, value);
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

  [[gnu::noinline]] void write_items(py::handle record) {
    if (!PyDict_Check(record.ptr())) {
      refuse(PyTuple_Check(record.ptr()) ? "a tuple of " + std::to_string(fields_of(record).size())
                                         : "a " + type_name(record));
    }
    for (const auto [key, value] : py::reinterpret_borrow<py::dict>(record))
      add_objects(key, value);
  }
  [[gnu::noinline]] void add_objects(py::handle key, py::handle value) {
    add(ScalarOf(key, Subclasses::convert).item(), ScalarOf(value, Subclasses::keep).item());
  }
  bool keeps_integers() const { return !fold_ || fold_->keeps_integers(); }
  [[gnu::always_inline]] void add_integer(std::string_view key, std::int64_t number) {
    std::array<char, 9> value{detail::tag::of_number<std::int64_t>()};
    detail::store(&value[1], number);
    pairs_.add<false, false>(key, {value.data(), value.size()});
  }

  void add(const Item& key, const Item& value) {
    const std::string_view key_bytes = key_.encode(key);
    const Scalar* const first = value.fields.data();
    if (!value.is_tuple && first->kind == Scalar::Kind::integer && first->fits_int64() &&
        keeps_integers() && !key_.has_spelling())
      return add_integer(key_bytes, static_cast<std::int64_t>(first->integer));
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

template <class Made>
Sink sink_of(const WriterTraits& traits) {
  return {[](detail::TaskHost& host) { return std::make_unique<Made>(host); }, traits};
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
      .def_static("csv", csv_sink)
      .def_static("python", python_sink);
  module.def("arrow_buffers", arrow_buffers);
}

}  // namespace mr::python
