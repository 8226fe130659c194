// For the unit tests of a job.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "mr/in_memory.hpp"

namespace mr {

struct TestFile {
  std::string name;
  std::string bytes;
};

struct TestResult : MemoryResult {
  std::map<std::string, std::string> side_files;
};

// Runs any job or pipeline in this process and on this thread, with these files as its input, in a
// temporary directory. It needs no MPI. Throws mr::Error.
TestResult run_on_files(const AnyJob& job, const std::vector<TestFile>& files,
                        Options options = {});

inline TestResult run_on_lines(const AnyJob& job, const std::vector<std::string>& lines,
                               Options options = {}) {
  std::string text;
  for (const std::string& line : lines) text.append(line) += '\n';
  return run_on_files(job, {{"input", text}}, std::move(options));
}

}  // namespace mr
