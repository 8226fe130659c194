#pragma once

#include "mr/options.hpp"
#include "tasks.hpp"

namespace mr::python {

// A JobSpec, as mrapp/_plan.py describes it. Call the members in this order.
class JobBuilder {
 public:
  // `types` names all that the stored pairs depend on.
  JobBuilder(const std::string& name, const std::string& types, Sink sink);

  void combine(const py::object& how);
  void group_by(const py::object& function);
  void partition(const py::object& function);
  void partition_by_range(bool splits_keys);
  // With no `step`, each key is written with its combined value.
  void reduce(const py::object& step);
  // `paths` is None for the job's main input.
  void input(const py::object& paths, const Source& source, const py::object& step);
  void side_data(py::handle path);
  void omit_empty_parts() { spec_.omits_empty_parts = true; }
  void stages(const py::object& body);

  const detail::JobSpec& spec() const { return spec_; }
  // What a job with no input files needs.
  void adjust(Options& options) const;
  // As a stage of a pipeline.
  detail::JobSpec stage() const;

 private:
  detail::JobSpec spec_;
  Steps steps_;
};

void bind_job_builder(py::module_& module);

}  // namespace mr::python
