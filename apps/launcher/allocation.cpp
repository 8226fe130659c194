#include "launcher/allocation.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <list>
#include <sstream>
#include <thread>

#include "launcher/subprocess.hpp"

namespace mrapp {
namespace {

Words sorted_nodes(const std::string& lines) {
  std::istringstream names(lines);
  Words nodes(std::istream_iterator<std::string>(names), {});
  std::ranges::sort(
      nodes, [](auto& one, auto& other) { return strverscmp(one.c_str(), other.c_str()) < 0; });
  return nodes;
}

Words expand_node_list(const std::string& list) {
  return sorted_nodes(
      Subprocess({"scontrol", "show", "hostnames", list}, {.errors = Stream::inherited}).output());
}

}  // namespace

std::optional<Allocation> Allocation::current() {
  // One task of an array has the number of the whole.
  if (const std::string array = variable("SLURM_ARRAY_JOB_ID"); !array.empty())
    return Allocation(array + '_' + variable("SLURM_ARRAY_TASK_ID"));
  if (variable("SLURM_JOB_ID").empty()) return std::nullopt;
  return Allocation(variable("SLURM_JOB_ID"));
}

std::string Allocation::ask(const std::string& format) const {
  for (int tries = 0; tries < 3; ++tries) {
    Subprocess squeue(
        {"squeue", "--noheader", "--jobs", id_, "--sort=i", "--format", format},
        {.errors = Stream::inherited, .variables = {"SLURM_TIME_FORMAT=%s"}, .timeout = 60});
    const std::string lines = squeue.output();  // one for each component
    if (squeue.wait() == 0) return lines.substr(0, lines.find('\n'));
    std::this_thread::sleep_for(std::chrono::seconds(2));
  }
  return {};
}

int Allocation::ranks() {
  long ranks = 0;
  std::istringstream groups(variable("SLURM_JOB_CPUS_PER_NODE"));
  for (std::string group; std::getline(groups, group, ',');) {  // such as 64 or 64(x3)
    const std::size_t times = group.find('x');
    ranks += std::stol(group) / std::max(number_variable("SLURM_CPUS_PER_TASK", 1), 1L) *
             (times == std::string::npos ? 1 : std::stol(group.substr(times + 1)));
  }
  return static_cast<int>(number_variable("SLURM_NTASKS", std::max(ranks, 1L)));
}

Words Allocation::nodes() { return expand_node_list(variable("SLURM_JOB_NODELIST")); }

Words Allocation::answering_nodes(int timeout) const {
  constexpr std::size_t most_at_once = 32;
  Words waiting = expand_node_list(ask("%N"));
  std::list<Subprocess> asked;
  std::string answers;
  while (!waiting.empty() || !asked.empty()) {
    for (; !waiting.empty() && asked.size() < most_at_once; waiting.pop_back()) {
      asked.emplace_back(
          Words{"srun", "--mpi=none", "--nodes=1", "--ntasks=1", "--nodelist=" + waiting.back(),
                "--input=none", "echo", waiting.back()},
          SubprocessSetup{.timeout = timeout});
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    asked.remove_if([&](Subprocess& srun) {
      const bool ended = srun.status().has_value();
      if (ended) answers += srun.output();
      return ended;
    });
  }
  return sorted_nodes(answers);
}

std::optional<TimeLimit> Allocation::export_time_limit() const {
  long began = 0;
  long end = 0;
  if (!(std::istringstream(ask("%S %e")) >> began >> end)) return std::nullopt;
  setenv("SLURM_JOB_END_TIME", std::to_string(end).c_str(), 1);
  return TimeLimit{static_cast<double>(began), static_cast<double>(end - 5)};
}

bool Allocation::is_cancelled() const {
  const std::string state = ask("%T");
  return !state.empty() && state != "RUNNING" && state != "SUSPENDED";
}

bool Allocation::requeue() const {
  return Subprocess({"scontrol", "requeue", id_}, {Stream::inherited, Stream::inherited}).wait() ==
         0;
}

}  // namespace mrapp
