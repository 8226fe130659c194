#include "program.hpp"

#include <pybind11/stl.h>

#include <fstream>
#include <list>

#include "communicator.hpp"
#include "job_builder.hpp"
#include "mr/in_memory.hpp"

namespace mr::python {
namespace {

// A job whose command line has yet to be read. `hooks` is a mrapp._plan.Hooks.
class Program {
 public:
  Program(const std::string& name, const std::string& description, const py::object& hooks)
      : hooks_(hooks) {
    spec_.name = name;
    spec_.program.description = description;
    spec_.program.source_digest = [hooks = hooks_] {
      return in_python([&] { return bytes_of(hooks.get().attr("digest")()); });
    };
    spec_.choose = [this](Options& options) {
      return in_python([&] {
        const py::object built =
            tell_options().attr("build")(text_object(options.output), options.local);
        const auto& builder = built.cast<const JobBuilder&>();
        builder.adjust(options);
        return builder.spec();
      });
    };
    // Only so that the command line knows whether any of them is a table.
    spec_.inputs.push_back({.paths = [this] {
      return in_python([&] { return bytes_of_each(tell_options().attr("other_inputs")()); });
    }});
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  // The type of `value` is the option's.
  void option(const std::string& names, const std::string& help, const py::object& value) {
    Value& held = values_.emplace_back();
    if (py::isinstance<py::bool_>(value)) {
      held = value.cast<bool>();
    } else if (py::isinstance<py::int_>(value)) {
      held = value.cast<long long>();
    } else if (py::isinstance<py::float_>(value)) {
      held = value.cast<double>();
    } else if (py::isinstance<py::list>(value)) {
      held = bytes_of_each(value);
    } else {
      held = bytes_of(value);
    }
    std::visit([&](auto& each) { spec_.program.options.push_back({names, help, &each}); }, held);
  }

  // Rank 0 writes the status, the size of the message, the message and the report to this file.
  void hand_over_to(py::handle path) {
    spec_.program.hand_over = [file = bytes_of(path)](Status status, const std::string& message,
                                                      const std::string& report) {
      std::ofstream(file) << static_cast<int>(status) << ' ' << message.size() << ' ' << message
                          << report;
    };
  }

  int run_as_main(py::handle arguments) {
    std::vector<std::string> words = bytes_of_each(arguments);
    std::vector<char*> pointers;
    pointers.reserve(words.size());
    for (std::string& word : words) pointers.push_back(word.data());
    return released(
        [&] { return mr::main(static_cast<int>(words.size()), pointers.data(), spec_); });
  }

  // Also sets the job's own options. Returns those that Job.run needs for itself.
  py::dict parse(py::handle arguments) {
    options_ = detail::parse_options(spec_, bytes_of_each(arguments));
    tell_options();
    return py::dict(py::arg("local") = options_.local, py::arg("db") = text_object(options_.db));
  }

  py::object run(py::handle comm) {
    options_.handle_signals = true;
    const MPI_Comm ranks = communicator_of(comm);  // NOLINT(misc-misplaced-const)
    return text_object(released([&] { return mr::run(spec_, options_, ranks); }).json);
  }

 private:
  using Value = std::variant<bool, long long, double, std::string, std::vector<std::string>>;

  template <class Work>
  static std::invoke_result_t<Work> released(Work work) {
    flush_standard_streams();
    const py::gil_scoped_release lock;
    return work();
  }

  py::handle tell_options() const {
    py::list given;
    for (const Value& value : values_) {
      const auto append = [&]<class T>(const T& held) {
        if constexpr (std::is_arithmetic_v<T>) {
          given.append(held);
        } else if constexpr (std::is_same_v<T, std::string>) {
          given.append(text_object(held));
        } else {
          given.append(text_objects(held));
        }
      };
      std::visit(append, value);
    }
    hooks_.get().attr("set_options")(given);
    return hooks_.get();
  }

  const SharedObject hooks_;
  std::list<Value> values_;
  detail::JobSpec spec_;
  Options options_;
};

// Gives each of a job's inputs, whose source is Source.items, its whole list.
class ListMapper final : public detail::Mapper {
 public:
  ListMapper(detail::TaskHost& host, std::vector<detail::InputSpec> inputs,
             std::vector<std::uint32_t> sizes)
      : host_(host), inputs_(std::move(inputs)), sizes_(std::move(sizes)) {}

  void setup() override {}
  std::uint64_t teardown() override { return written_; }
  void process(const detail::Records& /*only*/) override {
    std::size_t number = 0;
    for (const detail::InputSpec& input : inputs_) {
      if (!input.make_mapper) continue;
      std::vector<detail::RecordSpan> spans(sizes_.at(number++));
      for (std::uint32_t index = 0; index < spans.size(); ++index) spans[index].begin = index;
      const auto mapper = input.make_mapper(host_);
      mapper->setup();
      mapper->process({.spans = spans});
      written_ += mapper->teardown();
    }
  }

 private:
  detail::TaskHost& host_;
  const std::vector<detail::InputSpec> inputs_;
  const std::vector<std::uint32_t> sizes_;
  std::uint64_t written_ = 0;
};

std::map<std::string, std::int64_t> run_on_lists(const JobBuilder& builder,
                                                 const std::vector<std::uint32_t>& sizes,
                                                 py::handle comm, std::uint32_t reducers) {
  detail::JobSpec job = builder.spec();
  job.by_range = job.splits_keys = false;
  job.inputs = {{.make_mapper = [inputs = job.inputs, sizes](detail::TaskHost& host) {
    return std::make_unique<ListMapper>(host, inputs, sizes);
  }}};
  const MPI_Comm ranks = communicator_of(comm);  // NOLINT(misc-misplaced-const)
  const py::gil_scoped_release released;
  return detail::run_in_memory(job, {.items = &job, .count = 1}, ranks, {.reducers = reducers})
      .counters;
}

}  // namespace

void bind_program(py::module_& module) {
  py::class_<Program>(module, "Program")
      .def(py::init<const std::string&, const std::string&, const py::object&>())
      .def("option", &Program::option)
      .def("hand_over_to", &Program::hand_over_to)
      .def("main", &Program::run_as_main)
      .def("parse", &Program::parse)
      .def("run", &Program::run);
  module.def("run_on_lists", run_on_lists);
  module.def("is_one_of_several_ranks", detail::is_one_of_several_ranks);
}

}  // namespace mr::python
