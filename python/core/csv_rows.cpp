#include "csv_rows.hpp"

#include "mr/detail/string_sink.hpp"

namespace mr::python {
namespace {

CsvOptions csv_options_of(const py::object& format) {
  const auto flag = [&](const char* name) { return format.attr(name).cast<bool>(); };
  return {.columns = bytes_of_each(format.attr("columns")),
          .separator = bytes_of(format.attr("separator"))[0],
          .quotes = flag("quotes"),
          .has_header = flag("header"),
          .header_row = format.attr("header_row").cast<std::uint32_t>(),
          .short_rows = flag("short_rows")};
}

class RowDicts {
 public:
  explicit RowDicts(std::vector<std::string> columns) : columns_(std::move(columns)) {}

  py::object operator()(const CsvRow& row) {
    if (row.header_number() != header_number_) {
      names_.clear();
      for (const std::string& name : columns_.empty() ? row.header().names : columns_) {
        // A dict would lose one of two columns with one name. A spreadsheet may add some with none.
        if (!name.empty()) row.header().index_of(name);
        names_.emplace_back(text_object(name));
      }
      header_number_ = row.header_number();
    }
    py::object dict = checked(PyDict_New());
    for (std::size_t column = 0; column < names_.size(); ++column) {
      if (PyDict_SetItem(dict.ptr(), names_[column].get().ptr(), text_object(row[column]).ptr()) !=
          0)
        throw py::error_already_set();
    }
    return dict;
  }

 private:
  std::vector<std::string> columns_;
  std::vector<SharedObject> names_;
  std::uint64_t header_number_ = 0;
};

class CsvOutput final : public Output {
 public:
  CsvOutput(detail::TaskHost& host, CsvOptions options)
      : part_(host), options_(std::move(options)) {
    if (!options_.columns.empty() || !options_.has_header) begin();
  }

  void write(py::handle record) override {
    cells_.clear();
    PyDict_Check(record.ptr()) ? take_dict(py::reinterpret_borrow<py::dict>(record))
                               : take_fields(record, 2);
    if (!csv_) raise(PyExc_TypeError, "for records that are not dicts, give mrapp.Csv its columns");
    csv_->write_cells(part_, cells_);
    ++records_;
  }

 private:
  void begin() {
    names_ = text_objects(options_.columns);
    csv_.emplace(options_).begin(part_);
  }

  void take_dict(const py::dict& row) {
    if (!csv_) {
      options_.columns = bytes_of_each(row);
      is_inferred_ = true;
      begin();
    }
    std::size_t taken = 0;
    for (const py::handle name : names_) {
      taken += row.contains(name) ? 1U : 0U;
      take_fields(row.contains(name) ? py::object(row[name]) : py::none(), 0);
    }
    if (names_.empty() || (is_inferred_ && taken < row.size()))
      raise(PyExc_TypeError,
            "a record has a field that the first had not; give mrapp.Csv its columns");
  }

  void take_fields(py::handle field, int depth) {
    if (depth > 0 && PyTuple_Check(field.ptr())) {
      for (PyObject* each : fields_of(field)) take_fields(each, depth - 1);
      return;
    }
    const ScalarOf scalar(field, Subclasses::convert);
    if (scalar.kind == Scalar::Kind::object)
      return cells_.push_back(
          bytes_of(py::tuple(converter("to_text")(py::handle(scalar.object)))[0]));
    write_scalar(text_, scalar);
    cells_.push_back(text_.take());
  }

  Part part_;
  CsvOptions options_;
  std::optional<Csv> csv_;
  py::list names_;
  bool is_inferred_ = false;
  std::vector<std::string> cells_;
  detail::StringSink text_;
};

}  // namespace

Source csv_source(const py::object& format) {
  const CsvOptions options = csv_options_of(format);
  return source_of("csv", Csv(options), RowDicts(options.columns));
}

Sink csv_sink(const py::object& format) {
  const CsvOptions options = csv_options_of(format);
  return {[options](detail::TaskHost& host) { return std::make_unique<CsvOutput>(host, options); },
          {.extension = options.separator == '\t' ? ".tsv" : ".csv"}};
}

}  // namespace mr::python
