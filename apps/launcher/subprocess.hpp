#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

#include "launcher/shell.hpp"

namespace mrapp {

// As argv has them.
std::vector<char*> pointers_to(Words& words);
// The value of an environment variable, or nothing.
std::string variable(const char* name);
// The number that it starts with, if it is set.
long number_variable(const char* name, long otherwise);
// Where a shell would find it; empty if nowhere.
std::string find_program(const std::string& name);

enum class Stream { inherited, captured, discarded };

struct SubprocessSetup {
  Stream output = Stream::captured;
  Stream errors = Stream::discarded;
  std::string input;
  Words variables;  // NAME=VALUE, beside this process's own
  int timeout = 0;  // the seconds after which it is ended; 0 for never
};

// Another program. It is killed if it still runs when this object goes.
class Subprocess {
 public:
  explicit Subprocess(Words command, const SubprocessSetup& setup = {});
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  // Once it has ended, its status as a shell gives it: 127 if it could not be started.
  std::optional<int> status();
  int wait();
  void send(int signal);
  // Waits, and returns what was captured.
  std::string output();

 private:
  pid_t pid_ = 0;
  int captured_;
  std::optional<int> status_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  bool terminated_ = false;
};

}  // namespace mrapp
