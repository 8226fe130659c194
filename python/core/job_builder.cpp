#include "job_builder.hpp"

#include <pybind11/stl.h>

#include "mr/pipeline.hpp"
#include "value_codec.hpp"

namespace mr::python {
namespace {

std::function<void()> preloader(const SharedObject& step) {
  if (!step) return nullptr;
  return [step] {
    const Gil gil;
    Py_XDECREF(PyObject_CallMethod(step.get().ptr(), "load", nullptr));
    PyErr_Clear();
  };
}

// The engine's pipeline, which is gone once the body has returned.
struct LentPipeline {
  Pipeline* pipeline;

  template <class Work>
  auto use(Work work) const {
    if (pipeline == nullptr) raise(PyExc_RuntimeError, "the pipeline has ended");
    const py::gil_scoped_release released;
    return work(*pipeline);
  }
};

void run_body(const SharedObject& body, Pipeline& pipeline) {
  in_python([&] {
    const auto lent = std::make_shared<LentPipeline>(LentPipeline{&pipeline});
    const std::unique_ptr<LentPipeline, void (*)(LentPipeline*)> take_back(
        lent.get(), [](LentPipeline* ended) { ended->pipeline = nullptr; });
    body.get()(lent);
  });
}

}  // namespace

JobBuilder::JobBuilder(const std::string& name, const std::string& types, Sink sink) {
  spec_.name = name;
  spec_.types = types;
  spec_.print_key = print_key;
  spec_.writer = sink.traits;
  spec_.join_parts = sink.join;
  steps_.sink = std::move(sink);
}

void JobBuilder::combine(const py::object& how) {
  spec_.make_combiner = steps_.make_fold = fold_maker(how);
  steps_.fold_is_built_in = py::isinstance<py::str>(how);
}

void JobBuilder::group_by(const py::object& function) {
  steps_.group = SharedObject(function);
  // The interpreter's lock does not guard the encoder, since Python code may let go of it.
  spec_.group = [function = steps_.group](std::string_view key, std::string& group) {
    thread_local KeyEncoder encoder;
    in_python([&] {
      const py::object part = call(function.get(), decode_key(key));
      const ScalarOf scalar(part, Subclasses::convert);
      group = encoder.encode(scalar.item());
    });
  };
}

void JobBuilder::partition(const py::object& function) {
  spec_.partition = [function = SharedObject(function)](std::string_view key, std::size_t count) {
    return in_python([&] {
      const py::object chosen = call(function.get(), decode_key(key), py::int_(count));
      const Py_ssize_t number = PyNumber_AsSsize_t(chosen.ptr(), PyExc_OverflowError);
      if (PyErr_Occurred() != nullptr) throw py::error_already_set();
      return static_cast<std::size_t>(number);
    });
  };
}

void JobBuilder::partition_by_range(bool splits_keys) {
  spec_.by_range = true;
  spec_.splits_keys = splits_keys;
}

void JobBuilder::reduce(const py::object& step) {
  const SharedObject shared(step);
  spec_.make_reducer = [steps = steps_, shared](detail::TaskHost& host) {
    return make_reducer(host, steps, shared);
  };
  spec_.preload_reducer = preloader(shared);
}

void JobBuilder::input(const py::object& paths, const Source& source, const py::object& step) {
  const SharedObject shared(step);
  detail::InputSpec input{.make_reader = source.make_reader,
                          .format = source.name,
                          .maps_batches = source.gives_batches,
                          .preload = preloader(shared)};
  if (source.make_reader) input.traits = source.make_reader()->traits();
  input.make_mapper = [steps = steps_, shared, source](detail::TaskHost& host) {
    return make_mapper(host, steps, shared, source);
  };
  if (paths.is_none()) {
    spec_.blank_records = source.items;
    spec_.splits_finely = source.items.has_value();
    spec_.inputs[0] = std::move(input);
  } else {
    input.paths = [given = bytes_of_each(paths)] { return given; };
    spec_.inputs.push_back(std::move(input));
  }
}

void JobBuilder::side_data(py::handle path) {
  spec_.side_data.emplace_back([given = bytes_of(path)] { return given; });
}

void JobBuilder::stages(const py::object& body) {
  spec_.stages = [body = SharedObject(body)](Pipeline& pipeline) { run_body(body, pipeline); };
}

void JobBuilder::adjust(Options& options) const {
  if (spec_.blank_records) options.record_size = 1;
}

detail::JobSpec JobBuilder::stage() const {
  detail::JobSpec stage = spec_;
  // The pipeline's own checkpoint has the digest of the script.
  stage.program.source_digest = [] { return ""; };
  if (!spec_.blank_records) return stage;
  stage.choose = [builder = *this](Options& options) {
    options.inputs.clear();
    builder.adjust(options);
    return builder.spec();
  };
  return stage;
}

void bind_job_builder(py::module_& module) {
  py::class_<JobBuilder>(module, "JobBuilder")
      .def(py::init<const std::string&, const std::string&, Sink>())
      .def("combine", &JobBuilder::combine)
      .def("group_by", &JobBuilder::group_by)
      .def("partition", &JobBuilder::partition)
      .def("partition_by_range", &JobBuilder::partition_by_range)
      .def("reduce", &JobBuilder::reduce)
      .def("input", &JobBuilder::input)
      .def("side_data", &JobBuilder::side_data)
      .def("omit_empty_parts", &JobBuilder::omit_empty_parts)
      .def("stages", &JobBuilder::stages);

  py::class_<Stage>(module, "Stage")
      .def("path", [](const Stage& stage) { return text_object(stage.path()); })
      .def("counter", &Stage::counter);

  using Stages = std::vector<Stage>;
  py::class_<LentPipeline, std::shared_ptr<LentPipeline>>(module, "Pipeline")
      .def("run",
           [](const LentPipeline& lent, const JobBuilder& job, const Stages& from) {
             return lent.use([&](Pipeline& pipeline) { return pipeline.run(job.stage(), from); });
           })
      .def("finish",
           [](const LentPipeline& lent, const JobBuilder& job, const Stages& from) {
             lent.use([&](Pipeline& pipeline) { pipeline.finish(job.stage(), from); });
           })
      .def("records", [](const LentPipeline& lent, const Stage& stage) {
        py::list records;
        for (const std::string& part :
             lent.use([&](Pipeline& all) { return all.parts(stage); }).bytes)
          decode_records(detail::records_in(part), records);
        return records;
      });
}

}  // namespace mr::python
