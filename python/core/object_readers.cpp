#include "object_readers.hpp"

#include "running_task.hpp"
#include "scalar.hpp"

namespace mr::python {
namespace {

// A sample's first record is read before its task exists.
bool maps_singly() {
  const RunningTask* const task = RunningTask::of_this_thread();
  return task == nullptr || task->host().maps_singly();
}

class BatchReader final : public detail::AnyReader {
 public:
  BatchReader(const Source& single, std::size_t size)
      : reader_(single.make_reader()), convert_(single.make_converter()), size_(size) {}
  ~BatchReader() override { const SharedObject left(std::move(batch_)); }

  ReaderTraits traits() const override { return reader_->traits(); }
  bool can_split(std::string_view head) const override { return reader_->can_split(head); }
  std::optional<std::vector<Split>> plan_splits(const std::string& path,
                                                const std::string& selector) override {
    return reader_->plan_splits(path, selector);
  }
  void start(Cursor& in) override {
    reader_->start(in);
    has_ended_ = false;
  }

  const void* next(Cursor& in) override {
    constexpr std::uint64_t most_bytes = 16 << 20;
    const std::uint64_t first = in.offset();
    const std::size_t size = maps_singly() ? 1 : size_;
    return in_python([&] {
      py::list batch;
      while (!has_ended_ && batch.size() < size && in.offset() - first < most_bytes) {
        const void* const record = reader_->next(in);
        has_ended_ = record == nullptr;
        if (!has_ended_) batch.append(convert_({.object = record}, {}));
      }
      if (size > 1) in.mark(first, batch.size());
      batch_ = batch;
      return batch.empty() ? nullptr : &batch_;
    });
  }

 private:
  const std::unique_ptr<detail::AnyReader> reader_;
  const Converter convert_;
  const std::size_t size_;
  bool has_ended_ = false;
  py::object batch_;
};

class PythonReader final : public detail::AnyReader {
 public:
  PythonReader(SharedObject reader, std::optional<std::size_t> batch_size)
      : reader_(std::move(reader)), batch_size_(batch_size) {}
  ~PythonReader() override { const SharedObject left(std::move(record_)); }

  ReaderTraits traits() const override {
    return {.splittable = false, .opens_file = false, .skips_underscores = true};
  }
  Dependencies dependencies(const std::string& path, const std::string& /*selector*/) override {
    about(path, [&] { reader_.get().attr("_survey")(text_object(path)); });
    return {};
  }
  std::optional<std::vector<Split>> plan_splits(const std::string& path,
                                                const std::string& /*selector*/) override {
    std::vector<Split> splits;
    about(path, [&] {
      for (const py::handle each : reader_.get().attr("splits")(text_object(path))) {
        const py::tuple split(py::reinterpret_borrow<py::object>(each));
        splits.push_back({bytes_of(split[0]), py::int_(split[1]).cast<std::uint64_t>()});
      }
    });
    return splits;
  }

  void start(Cursor& in) override {
    about(in.path(), [&] {
      const py::object path = text_object(in.path());
      const py::object split = text_object(in.split_name());
      const py::handle reader = reader_.get();
      records_ = SharedObject(py::iter(
          batch_size_ ? reader.attr("read_batches")(path, split, maps_singly() ? 1 : *batch_size_)
                      : reader.attr("read")(path, split)));
    });
    read_ = 0;
    if (RunningTask* task = RunningTask::of_this_thread())
      task->place = {std::string(in.split_name())};
  }

  const void* next(Cursor& in) override {
    std::uint64_t count = 0;
    about(in.path(), [&] {
      record_ = next_of(records_.get());
      if (record_) count = batch_size_ ? py::len(record_) : 1;
    });
    in.mark(in.offset(), count);
    if (RunningTask* task = RunningTask::of_this_thread()) {
      task->place.first = read_;
      task->place.count = count;
    }
    read_ += count;
    return record_ ? &record_ : nullptr;
  }

 private:
  template <class Work>
  static void about(const std::string& path, Work work) try {
    in_python(work);
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot read '" + path + "': " + error.what());
  }

  const SharedObject reader_;
  const std::optional<std::size_t> batch_size_;
  SharedObject records_;
  py::object record_;
  std::uint64_t read_ = 0;  // of this split
};

}  // namespace

std::unique_ptr<detail::AnyReader> gather_batches(const Source& single, std::size_t size) {
  return std::make_unique<BatchReader>(single, size);
}

Source python_source(const py::object& reader, const py::object& batch_size) {
  const auto size =
      batch_size.is_none() ? std::nullopt : std::optional(batch_size.cast<std::size_t>());
  return {.name = type_name(reader),
          .make_reader = [reader = SharedObject(reader),
                          size] { return std::make_unique<PythonReader>(reader, size); },
          .make_converter = [] { return object_in; },
          .gives_batches = size.has_value(),
          .emits_columns = size.has_value()};
}

}  // namespace mr::python
