#include "base/fs/system_calls.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

namespace mr::detail {
namespace {
SystemCalls* replaced = nullptr;
}

int SystemCalls::open(const std::string& path, int flags, mode_t mode) {
  return ::open(path.c_str(), flags | O_CLOEXEC, mode);
}

ssize_t SystemCalls::write(int descriptor, const std::string& /*path*/, std::string_view bytes) {
  return ::write(descriptor, bytes.data(), bytes.size());
}

int SystemCalls::fsync(int descriptor, const std::string& /*path*/) { return ::fsync(descriptor); }

int SystemCalls::rename(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str());
}

int SystemCalls::mkdir(const std::string& path, mode_t mode) { return ::mkdir(path.c_str(), mode); }

int SystemCalls::remove(const std::string& path) { return std::remove(path.c_str()); }

SystemCalls& system_calls() {
  static SystemCalls real;
  return replaced != nullptr ? *replaced : real;
}

void use_system_calls(SystemCalls* replacement) { replaced = replacement; }

}  // namespace mr::detail
