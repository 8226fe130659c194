#include "source.hpp"

#include "csv_rows.hpp"
#include "datasets.hpp"
#include "json_objects.hpp"
#include "mr/files.hpp"
#include "mr/formats.hpp"
#include "mr/read_all.hpp"
#include "mr/record_file.hpp"
#include "object_readers.hpp"
#include "tables.hpp"
#include "value_codec.hpp"

namespace mr::python {
namespace {

struct TextDecoder {
  explicit TextDecoder(const py::object& name)
      : encoding(name.is_none() ? "" : name.cast<std::string>()), is_utf8(encoding == "utf-8") {}

  py::object operator()(std::string_view bytes) const {
    if (is_utf8) return text_object(bytes);
    if (encoding.empty()) return bytes_object(bytes);
    return checked(
        PyUnicode_Decode(bytes.data(), std::ssize(bytes), encoding.c_str(), "surrogateescape"));
  }

  std::string encoding;  // empty for bytes
  bool is_utf8;
};

// For where the engine's own reader of text is not at hand. An exact one takes nothing away but LF.
class LineRecords final : public Reader<std::string_view> {
 public:
  explicit LineRecords(bool is_exact) : is_exact_(is_exact) {}
  ReaderTraits traits() const override { return {.text = !is_exact_}; }
  bool read(Cursor& in, std::string_view& text) override {
    if (in.done()) return false;
    const Line line = in.peek_line(0).value_or(Line{});
    text = {line.text.data(), line.text.size() + (is_exact_ && line.ending.size() == 2 ? 1 : 0)};
    in.skip(line.size());
    return true;
  }

 private:
  bool is_exact_;
};

class EncodedRecords final : public Reader<std::string_view> {
 public:
  ReaderTraits traits() const override { return {.visits_empty_files = true}; }
  void start(Cursor& in) override { blocks_.start(in); }
  bool read(Cursor& in, std::string_view& record) override {
    const auto next = blocks_.next(in);
    record = next.value_or("");
    return next.has_value();
  }

 private:
  detail::BlockReader blocks_;
};

Source text_source(const py::object& encoding) {
  return {.make_converter = [decode = TextDecoder(encoding)] {
    return [decode](const detail::Records& records, detail::RecordSpan span) {
      return decode({records.bytes.data() + span.begin, span.size});
    };
  }};
}

Source items_source(const py::object& items) {
  return {.make_converter =
              [items = SharedObject(items)] {
                return [items](const detail::Records& records, detail::RecordSpan span) {
                  const auto index = static_cast<Py_ssize_t>(records.offset + span.begin);
                  return checked(PySequence_GetItem(items.get().ptr(), index));
                };
              },
          .items = py::len(items)};
}

template <class Reader>
Source sequence_source(const char* name, const py::object& type) {
  return source_of(name, Reader{}, [type = SharedObject(type)](const Sequence& sequence) {
    return tuple_of(type.get(), text_object(sequence.name), text_object(sequence.bases),
                    text_object(sequence.quality));
  });
}

Source in_batches(Source source, std::size_t size) {
  source.gives_batches = source.emits_columns = true;
  if (!source.make_reader) {
    source.batch_size = size;
    return source;
  }
  source.make_reader = [single = source, size] { return gather_batches(single, size); };
  source.make_converter = [] { return object_in; };
  return source;
}

// Reads files outside a job.
class RecordIterator {
 public:
  RecordIterator(const Source& source, const py::object& paths)
      : records_(source.make_reader(), bytes_of_each(paths)),
        convert_(source.make_converter()),
        is_borrowed_(source.is_borrowed) {}

  py::object next() {
    loan_.reset();
    const void* const record = records_.next();
    if (record == nullptr) throw py::stop_iteration();
    py::object object = convert_({.object = record}, {});
    if (is_borrowed_) loan_.emplace(object);
    return object;
  }

 private:
  detail::RecordStream records_;
  Converter convert_;
  const bool is_borrowed_;
  std::optional<Loan> loan_;
};

}  // namespace

void bind_sources(py::module_& module) {
  using py::object;
  py::class_<Source>(module, "Source")
      .def_static("text", text_source)
      .def_static("lines",
                  [](const object& encoding, bool is_exact) {
                    return source_of("lines", LineRecords(is_exact), TextDecoder(encoding));
                  })
      .def_static("items", items_source)
      .def_static("whole_files",
                  [](const object& encoding) {
                    return source_of("whole files", WholeFiles{}, TextDecoder(encoding));
                  })
      .def_static("file_names", [] { return source_of("file names", FileNames{}, text_object); })
      .def_static("key_value_lines",
                  [] {
                    return source_of("key value lines", KeyValueLines{}, [](const auto& line) {
                      return pair_object(text_object(line.first), text_object(line.second));
                    });
                  })
      .def_static("json_lines",
                  [](const object& fields) {
                    return source_of("json lines", JsonLines{}, JsonObjects(fields));
                  })
      .def_static("fasta", [](const object& type) { return sequence_source<Fasta>("fasta", type); })
      .def_static("fastq", [](const object& type) { return sequence_source<Fastq>("fastq", type); })
      .def_static(
          "bases",
          [](std::size_t overlap) { return source_of("bases", Bases(overlap), text_object); })
      .def_static("record_file",
                  [] { return source_of("record file", EncodedRecords{}, decode_record); })
      .def_static("csv", csv_source)
      .def_static("datasets", dataset_source)
      .def_static("table", table_source)
      .def_static("python", python_source)
      .def("in_batches", in_batches)
      .def("with_columns", [](Source source) {
        source.emits_columns = true;
        return source;
      });

  py::class_<RecordIterator>(module, "RecordIterator")
      .def(py::init<const Source&, const object&>())
      .def("__iter__", [](const object& self) { return self; })
      .def("__next__", &RecordIterator::next);

  module.def("list_files", [](py::handle inputs) {
    py::list paths;
    for (const std::string& input : bytes_of_each(inputs)) {
      for (const ListedFile& file : list_files(input)) paths.append(text_object(file.path));
    }
    return paths;
  });
  py::class_<RandomAccessFile>(module, "RandomAccessFile")
      .def(py::init([](py::handle path) { return RandomAccessFile(bytes_of(path)); }))
      .def("size", &RandomAccessFile::size)
      .def("read", [](const RandomAccessFile& file, std::uint64_t offset, std::size_t size) {
        std::string bytes;
        {
          const py::gil_scoped_release released;
          bytes = file.read(offset, size);
        }
        return bytes_object(bytes);
      });
}

}  // namespace mr::python
