// The loops that call a Python map or reduce.
#pragma once

#include "output.hpp"
#include "source.hpp"

namespace mr::python {

// What all the steps of a job share.
struct Steps {
  std::function<std::unique_ptr<Fold>()> make_fold;  // empty with no combiner
  bool fold_is_built_in = false;
  SharedObject group;  // the function of group_by
  Sink sink;
};

// `step` is a mrapp._steps.Step. A reducer with none writes each key with its folded value.
std::unique_ptr<detail::Mapper> make_mapper(detail::TaskHost& host, const Steps& steps,
                                            const SharedObject& step, const Source& source);
std::unique_ptr<detail::Reducer> make_reducer(detail::TaskHost& host, const Steps& steps,
                                              const SharedObject& step);

}  // namespace mr::python
