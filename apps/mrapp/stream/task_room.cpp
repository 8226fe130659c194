#include "stream/task_room.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace mrapp {
namespace {

namespace fs = std::filesystem;

// A script that inherited these would take itself for this rank when it loads MPI.
bool is_rank_identity(const std::string& name) {
  static const re2::RE2 identity(
      "(OMPI|ORTE|PRTE|PMIX?|HYDRA|I_MPI_HYDRA|PALS|ALPS|MV2_COMM_WORLD)_.*|MPI_LOCAL.*|"
      "FLUX_(TASK|JOB|PMI|KVS).*|SLURM_(PROCID|LOCALID|NODEID|GTIDS|TASK_PID|STEP.*|SRUN.*|PMI.*|"
      "MPI.*)|MRAPP_(LAUNCH|LAUNCH_EVENTS|CARRY_ON|SUBMISSION)");
  return re2::RE2::FullMatch(name, identity) && !name.starts_with("OMPI_ALLOW_RUN_AS_ROOT");
}

void assign(std::map<std::string, std::string>& variables, const std::string& entry) {
  const std::size_t equals = entry.find('=');
  variables[entry.substr(0, equals)] = entry.substr(equals + 1);
}

}  // namespace

TaskRoom::TaskRoom(const StreamConfig& config, mr::MapTask& task) {
  const auto [start, size] = task.split();
  input_ = fmt::format("'{}' from offset {}", task.file(), start);
  furnish(
      config, task,
      {{"mapreduce.task.ismap", "true"},
       {"mapreduce.map.input.file", task.file().empty() ? "" : fs::absolute(task.file()).string()},
       {"mapreduce.map.input.start", std::to_string(start)},
       {"mapreduce.map.input.length", std::to_string(size)}});
}

TaskRoom::TaskRoom(const StreamConfig& config, mr::ReduceOutput& task)
    : input_(fmt::format("partition {}", task.task_index())) {
  furnish(config, task, {{"mapreduce.task.ismap", "false"}});
}

void TaskRoom::furnish(const StreamConfig& config, mr::Task& task,
                       std::map<std::string, std::string> properties) {
  directory_ = task.work_directory() + "/work";
  output_directory_ = task.work_directory() + "/output";
  const std::string temporary = task.work_directory() + "/tmp";
  for (const std::string& path : {directory_, output_directory_, temporary})
    fs::create_directory(path);
  for (const auto& [name, source] : config.files) {
    const fs::path copy = fs::path(directory_) / name;
    fs::copy(source, copy, fs::copy_options::recursive);
    fs::permissions(copy, fs::perms::owner_all, fs::perm_options::add);
    if (!fs::is_directory(copy)) continue;
    for (const auto& entry : fs::recursive_directory_iterator(copy)) {
      fs::permissions(entry, fs::perms::owner_all, fs::perm_options::add);
    }
  }

  const char kind = properties.at("mapreduce.task.ismap") == "true" ? 'm' : 'r';
  const std::string id = fmt::format("mrapp_0001_{}_{:06}", kind, task.task_index());
  properties.insert(
      {{"mapreduce.job.id", "job_mrapp_0001"},
       {"mapreduce.job.reduces", std::to_string(task.partitions())},
       {"mapreduce.task.id", "task_" + id},
       {"mapreduce.task.attempt.id", fmt::format("attempt_{}_{}", id, task.attempt())},
       {"mapreduce.task.partition", std::to_string(task.task_index())},
       {"mapreduce.task.output.dir", output_directory_}});
  properties.insert(config.properties.begin(), config.properties.end());
  for (char** entry = environ; *entry != nullptr; ++entry) assign(variables_, *entry);
  std::erase_if(variables_, [](const auto& variable) { return is_rank_identity(variable.first); });
  variables_["PWD"] = directory_;
  variables_["TMPDIR"] = temporary;
  variables_["PATH"] =
      directory_ + ':' + variables_.try_emplace("PATH", "/usr/bin:/bin").first->second;
  config.add_variables(properties, variables_);
  for (const std::string& entry : config.environment) assign(variables_, entry);
}

std::string TaskRoom::find_program(const std::string& name) const {
  std::istringstream places(
      directory_ + (name.find('/') == std::string::npos ? ':' + variables_.at("PATH") : ""));
  for (std::string place; std::getline(places, place, ':');) {
    const fs::path path = fs::path(directory_) / place / name;
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) return path;
  }
  if (name.find('=') != std::string::npos)
    throw std::runtime_error("a command has no shell; set a variable with -cmdenv NAME=VALUE");
  std::error_code ignored;
  if (name.starts_with('/') && fs::is_regular_file(name, ignored))
    throw std::runtime_error("it is not executable; run chmod +x on it, or ship it with -files");
  const std::string hint = shipping_hint({name});
  throw std::runtime_error("there is no such program in the task's directory or on PATH; " +
                           (hint.empty() ? "ship a script with -files" : hint));
}

std::string TaskRoom::shipping_hint(const Command& command) const {
  for (const std::string& word : command) {
    std::error_code ignored;
    const fs::path path(word);
    if (!fs::is_regular_file(path, ignored) || fs::exists(directory_ / path, ignored)) continue;
    const std::string name = path.filename();
    if (fs::exists(fs::path(directory_) / name, ignored))
      return fmt::format("-files puts '{}' in the task's own directory, so call it '{}'", word,
                         name);
    return fmt::format("a task runs in its own directory, so add -files '{}'{}", word,
                       path.lexically_normal() == name ? "" : " and call it '" + name + "'");
  }
  return {};
}

std::unique_ptr<Process> TaskRoom::start(const Command& command) const {
  const std::string program = find_program(command[0]);
  std::string head(256, '\0');
  std::ifstream(program).read(head.data(), std::ssize(head));
  head = head.substr(0, head.find('\n'));
  if (head.starts_with("\xef\xbb\xbf#!") || (head.starts_with("#!") && head.ends_with('\r'))) {
    throw std::runtime_error(
        "its #! line has a BOM or ends in CRLF; save it with LF endings and no BOM");
  }
  std::vector<std::string> environment;
  environment.reserve(variables_.size());
  for (const auto& [name, value] : variables_)
    environment.push_back(fmt::format("{}={}", name, value));
  try {
    return std::make_unique<Process>(program, command, environment, directory_);
  } catch (const std::system_error& error) {
    if (error.code().value() == ENOENT)
      throw std::runtime_error("the interpreter on its #! line is missing");
    if (error.code().value() != ENOEXEC) throw;
  }
  // As under Java, a script with no #! line is the shell's.
  Command with_shell{"sh", program};
  with_shell.insert(with_shell.end(), command.begin() + 1, command.end());
  return std::make_unique<Process>("/bin/sh", with_shell, environment, directory_);
}

void TaskRoom::collect_side_files(mr::Task& task) const {
  std::string piece(1 << 16, '\0');
  for (const auto& entry : fs::directory_iterator(output_directory_)) {
    const std::string name = entry.path().filename();
    std::ifstream file(entry.path(), std::ios::binary);
    while (entry.is_regular_file() && file) {
      file.read(piece.data(), std::ssize(piece));
      task.write_side_file(name, {piece.data(), static_cast<std::size_t>(file.gcount())});
    }
    if (!file.eof()) {
      throw mr::Error(mr::Status::failed,
                      "'" + name + "' in mapreduce_task_output_dir is not a file that can be read");
    }
  }
}

}  // namespace mrapp
