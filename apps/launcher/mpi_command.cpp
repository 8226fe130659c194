#include "launcher/mpi_command.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "launcher/subprocess.hpp"

namespace mrapp {
namespace {

// 0 for another MPI.
long open_mpi_version(const std::string& mpirun) {
  const std::string text = Subprocess({mpirun, "--version"}).output();
  for (const std::string_view name : {"(Open MPI) ", "(OpenRTE) "}) {
    if (const std::size_t at = text.find(name); at != std::string::npos)
      return std::strtol(&text[at + name.size()], nullptr, 10);
  }
  return 0;
}

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

// `nodes` is empty for all of them.
Words srun_command(std::size_t ranks, const Words& nodes) {
  Words words{"srun",
              fmt::format("--ntasks={}", ranks),
              "--kill-on-bad-exit=0",
              "--no-kill",
              "--wait=0",
              "--export=ALL"};
  if (variable("SLURM_MPI_TYPE").empty() && open_mpi_version("mpirun") != 0 &&
      Subprocess({"srun", "--mpi=list"}, {.errors = Stream::captured}).output().find("pmix") !=
          std::string::npos) {
    words.emplace_back("--mpi=pmix");
  }
  if (const std::string cpus = variable("SLURM_CPUS_PER_TASK"); !cpus.empty())
    words.push_back("--cpus-per-task=" + cpus);
  if (!nodes.empty())
    append(words, {fmt::format("--nodes={}", nodes.size()),
                   fmt::format("--nodelist={}", fmt::join(nodes, ","))});
  return words;
}

Words mpirun_command(const std::string& mpirun, std::size_t ranks, Words nodes, bool has_out) {
  Words words{mpirun, "-np", std::to_string(ranks)};
  if (const long version = open_mpi_version(mpirun); version != 0) {
    append(words, {"--oversubscribe", "--bind-to", "none", "-x", "MRAPP_LAUNCH", "-x",
                   "MRAPP_LAUNCH_EVENTS", "-x", "MRAPP_CARRY_ON"});
    if (!variable("MRAPP_START_TIMEOUT").empty()) append(words, {"-x", "MRAPP_START_TIMEOUT"});
    // With these mpirun's status means nothing, so only where OUT can tell.
    if (has_out)
      append(words, version >= 5 ? Words{"--with-ft", "ulfm"} : Words{"--enable-recovery"});
  }
  for (std::string& node : nodes)
    node += fmt::format(":{}", (ranks + nodes.size() - 1) / nodes.size());
  if (!nodes.empty()) append(words, {"-host", fmt::format("{}", fmt::join(nodes, ","))});
  return words;
}

}  // namespace

bool mpirun_suits_allocation() {
  std::filesystem::path path = find_program("mpirun");
  if (path.empty()) return false;
  const long version = open_mpi_version("mpirun");
  const std::string plugin = variable("SLURM_MPI_TYPE");
  if (version == 0) return plugin.empty();
  if (!plugin.empty() && !plugin.starts_with("pmi")) return false;
  if (version >= 5) return true;
  // Built without Slurm, it would start every rank on this node.
  Subprocess info({path.replace_filename("ompi_info").string(), "--parsable"});
  return info.wait() != 0 || info.output().find("mca:ras:slurm:") != std::string::npos;
}

Words mpi_command(const std::string& launcher, const LaunchOptions& options, const Words& nodes,
                  std::size_t all_nodes) {
  const bool shrunk = nodes.size() < all_nodes;
  const auto all_ranks = static_cast<std::size_t>(options.ranks);
  const std::size_t ranks =
      shrunk ? (all_ranks * nodes.size() + all_nodes - 1) / all_nodes : all_ranks;
  const Words named = shrunk ? nodes : Words{};
  Words words = launcher == "srun" ? srun_command(ranks, named)
                                   : mpirun_command(launcher, ranks, named, !options.out.empty());
  append(words, options.flags);
  // To srun and mpirun a lone colon, as in sort -t :, begins another program.
  const bool disguised = std::ranges::count(options.job, ":") != 0;
  if (disguised) append(words, {find_program("bash"), "-c", R"(exec -- "${@#+}")", "bash"});
  for (const std::string& word : options.job) words.push_back(disguised ? '+' + word : word);
  return words;
}

}  // namespace mrapp
