#include "launcher/subprocess.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <thread>
#include <utility>

namespace mrapp {
namespace {

// A file in memory. Unlike a pipe, it never makes either side wait.
int memory_file(const std::string& bytes) {
  const int file = memfd_create("mrapp", MFD_CLOEXEC);
  if (file < 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    throw std::system_error(errno, std::generic_category(), "cannot start a program");
  return file;
}

}  // namespace

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

long number_variable(const char* name, long otherwise) {
  return variable(name).empty() ? otherwise : std::strtol(variable(name).c_str(), nullptr, 10);
}

std::string find_program(const std::string& name) {
  const auto runs = [](const std::string& path) {
    return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path);
  };
  if (name.find('/') != std::string::npos) return runs(name) ? name : "";
  std::istringstream directories(variable("PATH"));
  for (std::string directory; std::getline(directories, directory, ':');) {
    std::string path = (directory.empty() ? "." : directory) + '/' + name;
    if (runs(path)) return path;
  }
  return {};
}

Subprocess::Subprocess(Words command, const SubprocessSetup& setup) : captured_(memory_file("")) {
  Words variables = setup.variables;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view name(*each, std::strcspn(*each, "=") + 1);
    if (std::ranges::none_of(setup.variables, [&](auto& given) { return given.starts_with(name); }))
      variables.emplace_back(*each);
  }
  const int input = memory_file(setup.input);
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  for (const auto& [stream, number] :
       {std::pair(setup.output, STDOUT_FILENO), std::pair(setup.errors, STDERR_FILENO)}) {
    if (stream == Stream::captured) posix_spawn_file_actions_adddup2(&actions, captured_, number);
    if (stream == Stream::discarded)
      posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_WRONLY, 0);
  }
  const int error = posix_spawnp(&pid_, command.at(0).c_str(), &actions, nullptr,
                                 pointers_to(command).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  close(input);
  if (error != 0) status_ = 127;
  if (error != 0 && setup.errors == Stream::inherited)
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", for_shell(command[0]).c_str(),
            std::strerror(error));
  if (setup.timeout > 0)
    deadline_ = std::chrono::steady_clock::now() + std::chrono::seconds(setup.timeout);
}

Subprocess::~Subprocess() {
  send(SIGKILL);
  close(captured_);
}

std::optional<int> Subprocess::status() {
  if (int raw = 0; !status_ && waitpid(pid_, &raw, WNOHANG) == pid_)
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  if (deadline_ && std::chrono::steady_clock::now() > *deadline_) {
    send(std::exchange(terminated_, true) ? SIGKILL : SIGTERM);
    *deadline_ += std::chrono::seconds(2);
  }
  return status_;
}

int Subprocess::wait() {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(3))) {
    if (const auto ended = status()) return *ended;
  }
}

void Subprocess::send(int signal) {
  if (!status_) kill(pid_, signal);
}

std::string Subprocess::output() {
  wait();
  std::string bytes(std::max<off_t>(lseek(captured_, 0, SEEK_END), 0), '\0');
  bytes.resize(std::max<ssize_t>(pread(captured_, bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

}  // namespace mrapp
