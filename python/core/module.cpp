// mrapp._core: the engine, for the package around it. mrapp/_core.pyi has its types.
#include "datasets.hpp"
#include "job_builder.hpp"
#include "program.hpp"
#include "tables.hpp"
#include "values.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace mr::python;
  module.attr("__version__") = MR_VERSION;
  bind_interpreter(module);
  bind_running_task(module);
  bind_values(module);
  bind_tables(module);
  bind_datasets(module);
  bind_sources(module);
  bind_outputs(module);
  bind_job_builder(module);
  bind_program(module);
}
