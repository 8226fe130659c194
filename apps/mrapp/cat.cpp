#include "jobs.hpp"

namespace mrapp {

mr::AnyJob cat() {
  return mr::Job<>("cat", "Print a job's result: text, compressed parts, CSV or record files")
      .example("counts | head")
      .command(mr::print_files);
}

}  // namespace mrapp
