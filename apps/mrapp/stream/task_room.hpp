#pragma once

#include <memory>

#include "stream/config.hpp"
#include "stream/process.hpp"

namespace mrapp {

// What a task's scripts run in: a directory with the -files, and Hadoop's variables.
class TaskRoom {
 public:
  TaskRoom(const StreamConfig& config, mr::MapTask& task);
  TaskRoom(const StreamConfig& config, mr::ReduceOutput& task);

  // Such as "bytes 0 to 99 of 'a.txt'".
  const std::string& input() const { return input_; }
  // Throws std::runtime_error.
  std::unique_ptr<Process> start(const Command& command) const;
  // What to do if the command names a file of the job's directory that the task's lacks.
  std::string shipping_hint(const Command& command) const;
  // Makes side files of what the scripts left in mapreduce_task_output_dir.
  void collect_side_files(mr::Task& task) const;

 private:
  void furnish(const StreamConfig& config, mr::Task& task,
               std::map<std::string, std::string> properties);
  std::string find_program(const std::string& name) const;

  std::string input_;
  std::string directory_;
  std::string output_directory_;
  std::map<std::string, std::string> variables_;
};

}  // namespace mrapp
