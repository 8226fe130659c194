#include "base/fs/system_calls.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

namespace mr::detail {
namespace {
FileSystem* replaced = nullptr;
}

int FileSystem::open(const std::string& path, int flags, mode_t mode) {
  return ::open(path.c_str(), flags | O_CLOEXEC, mode);
}

ssize_t FileSystem::write(int descriptor, const std::string& /*path*/, std::string_view bytes) {
  return ::write(descriptor, bytes.data(), bytes.size());
}

int FileSystem::fsync(int descriptor, const std::string& /*path*/) { return ::fsync(descriptor); }

int FileSystem::rename(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str());
}

int FileSystem::mkdir(const std::string& path, mode_t mode) { return ::mkdir(path.c_str(), mode); }

int FileSystem::remove(const std::string& path) { return std::remove(path.c_str()); }

FileSystem& file_system() {
  static FileSystem real;
  return replaced != nullptr ? *replaced : real;
}

void use_file_system(FileSystem* replacement) { replaced = replacement; }

}  // namespace mr::detail
