#include "launcher/carry_on.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "launcher/subprocess.hpp"

namespace mrapp {
namespace {

bool is_from_submit(const std::string& script) {
  std::ifstream file(script);
  for (std::string line; std::getline(file, line);) {
    if (line == "# Written by mrapp submit.") return true;
  }
  return false;
}

// The command may hold passwords and the log may be public, so the command goes into a private
// script, which is removed with the checkpoint. Returns its path, or nothing if that fails.
std::string write_script(const CarryOn& job) {
  if (job.out.empty()) return {};
  try {
    std::string path = std::filesystem::absolute(job.out + "/_checkpoint/carry-on.sh");
    const std::string draft = fmt::format("{}.{}", path, std::random_device()());
    write_private(draft, fmt::format("#!/bin/bash\ncd {} && MRAPP_SUBMISSION={} exec {}\n",
                                     for_shell(std::filesystem::current_path().string()),
                                     job.submission, for_shell(job.command)));
    std::filesystem::rename(draft, path);
    return path;
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace

// Slurm keeps neither sbatch's own options nor, in every version, a script's arguments. So but for
// a script of mrapp submit, this is the command alone, on an allocation like this one.
std::string CarryOn::advice(const std::optional<Allocation>& allocation) const {
  const std::string here = std::filesystem::current_path();
  if (const std::string batch = allocation ? allocation->ask("%o") : ""; is_from_submit(batch)) {
    const std::string directory = variable("SLURM_SUBMIT_DIR");
    return fmt::format("to carry on: cd {} && MRAPP_SUBMISSION={} sbatch {}",
                       for_shell(directory.empty() ? here : directory), submission,
                       for_shell(batch));
  }
  const std::string script = write_script(*this);
  if (script.empty())
    return fmt::format("to carry on: export MRAPP_SUBMISSION={}, and give the same command again",
                       submission);
  if (!allocation) return "to carry on: bash " + for_shell(script);
  std::string nodes;
  std::string limit;
  std::string partition;
  std::istringstream(allocation->ask("%D %l %P")) >> nodes >> limit >> partition;
  return fmt::format(
      "to carry on: export MRAPP_SUBMISSION={}, and give your sbatch command again; or for this "
      "job alone: cd {} && {}",
      submission, for_shell(here),
      for_shell({"sbatch", "--no-kill", "--open-mode=append", "-N", nodes, "-n",
                 std::to_string(ranks), "-t", limit, "-p", partition, script}));
}

}  // namespace mrapp
