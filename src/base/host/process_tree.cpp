#include "base/host/process_tree.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "base/host/machine.hpp"

namespace mr::detail {

ProcessInfo::ProcessInfo(std::int64_t process) : pid(process) {
  std::istringstream words(read("cmdline"));
  for (std::string word; std::getline(words, word, '\0');) arguments.push_back(word);
  std::istringstream entries(read("environ"));
  for (std::string entry; std::getline(entries, entry, '\0');) {
    const std::size_t equals = entry.find('=');
    if (equals != std::string::npos && equals + 1 < entry.size())
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
}

std::optional<std::string> ProcessInfo::variable(const std::string& name) const {
  const auto found = variables.find(name);
  if (found == variables.end()) return std::nullopt;
  return found->second;
}

std::string ProcessInfo::read(const char* name) const {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", pid, name)).rdbuf();
  return text.str();
}

std::vector<ProcessInfo> ancestors() {
  std::vector<ProcessInfo> processes;
  for (std::int64_t pid = getppid(); pid > 0; pid = parent_process(pid))
    processes.emplace_back(pid);
  return processes;
}

}  // namespace mr::detail
