#include "mr/testing.hpp"

#include <filesystem>

#include "base/fs/file.hpp"
#include "base/fs/temporary_directory.hpp"
#include "format/output_names.hpp"

namespace mr {

TestResult run_on_files(const AnyJob& job, const std::vector<TestFile>& files, Options options) {
  using namespace detail;
  const TemporaryDirectory directory(std::filesystem::temp_directory_path(), "mrapp-test-");
  make_directory(join(directory.path(), "in"));
  for (const auto& [name, bytes] : files) {
    File file = File::create(options.inputs.emplace_back(join(join(directory.path(), "in"), name)));
    file.write(bytes);
    file.close();
  }
  options.output = join(directory.path(), "out");
  options.local = options.quiet = true;
  options.attempts = 1;

  TestResult result;
  result.counters = run(job, options, MPI_COMM_SELF).counters;
  for (const std::string& name : list_directory(options.output)) {
    if (is_bookkeeping_name(name)) continue;
    (is_part_name(name) ? result.bytes.emplace_back() : result.side_files[name]) =
        read_file(join(options.output, name));
  }
  return result;
}

}  // namespace mr
