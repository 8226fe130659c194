#include "job/launcher_protocol.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "base/host/machine.hpp"

namespace mr::detail {

double allocated_seconds() {
  const double end = std::strtod(environment("SLURM_JOB_END_TIME").value_or("").c_str(), nullptr);
  const double left = end - static_cast<double>(std::time(nullptr));
  // Past the end, the limit has been raised. The rest is for the launcher to end and to requeue.
  return left <= 0 ? 0 : left - std::min(left / 4, 30.0);
}

bool only_asked_for_output() { return environment("MRAPP_PRINT_OUTPUT").has_value(); }

void tell_launcher(const std::string& event) noexcept {
  const auto path = environment("MRAPP_LAUNCH_EVENTS");
  if (!path) return;
  // On another node the name is free for any user to take.
  const int file = open(path->c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;
  struct stat status {};
  if (fstat(file, &status) == 0 && status.st_uid == geteuid() && status.st_nlink == 1) {
    const std::string line = event + '\n';
    [[maybe_unused]] const ssize_t written = write(file, line.data(), line.size());
  }
  close(file);
}

std::string launch_label() { return environment("MRAPP_LAUNCH").value_or(""); }

bool is_carried_on(const std::string& metadata) {
  std::error_code ignored;
  return std::filesystem::equivalent(environment("MRAPP_CARRY_ON").value_or(""), metadata, ignored);
}

}  // namespace mr::detail
