// Hadoop Streaming's command line and properties.
#pragma once

#include <map>
#include <mr/mapreduce.hpp>
#include <optional>
#include <string>
#include <vector>

#include "stream/error_tail.hpp"
#include "stream/key_fields.hpp"

namespace mrapp {

struct StreamFlags {
  std::string mapper;
  std::string reducer;
  std::string combiner;
  std::vector<std::string> properties;
  std::vector<std::string> files;
  std::vector<std::string> environment;
  bool lazy_output = false;
};

// Turns Hadoop's flags into those of StreamFlags and mrapp. Throws std::invalid_argument.
void translate_hadoop_flags(std::vector<std::string>& arguments);

// How a script's line is cut into key and value.
struct LineSplit {
  std::string separator = "\t";
  std::size_t key_fields = 1;

  std::pair<std::string_view, std::string_view> operator()(std::string_view line) const {
    std::size_t at = separator.size() == 1 ? line.find(separator[0]) : line.find(separator);
    for (std::size_t field = 1; field < key_fields && at != std::string_view::npos; ++field) {
      at = line.find(separator, at + separator.size());
    }
    if (at == std::string_view::npos) return {line, {}};
    return {line.substr(0, at), line.substr(at + separator.size())};
  }
};

// An empty command is the identity.
using Command = std::vector<std::string>;

struct StreamConfig {
  // Sets the options that properties stand for. Throws std::invalid_argument.
  StreamConfig(const StreamFlags& flags, mr::Options& options);

  // The files whose change makes it another job.
  std::vector<std::string> side_data() const;
  // Whether a command's word is one of the -files, or a path in one.
  bool ships(const std::string& word) const;
  // For messages: the program and the files that it is given, with "..." for other arguments.
  std::string outline(const Command& command) const;
  // Adds the properties as variables, under their old names too.
  void add_variables(const std::map<std::string, std::string>& task_properties,
                     std::map<std::string, std::string>& variables) const;

  Command mapper;
  Command reducer;
  Command combiner;
  bool map_only = false;
  bool aggregates = false;
  bool lazy_output = false;

  std::optional<std::string> map_input_separator;  // set if a mapper is given each line's offset
  LineSplit map_output;
  LineSplit reduce_output;
  LineSplit combiner_output;
  std::string reduce_input_separator;
  std::string output_separator;
  std::optional<KeyFields> partitioner;
  std::optional<KeyFields> comparator;

  std::map<std::string, std::string> files;  // by the name that a task sees
  std::map<std::string, std::string> properties;
  std::vector<std::string> environment;  // from -cmdenv
  std::vector<Secret> secrets;
  std::int64_t truncate_limit = -1;
  bool exit_status_counts = true;
  double timeout = 600;
};

}  // namespace mrapp
