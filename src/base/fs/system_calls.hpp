#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace mr::detail {

// Every call by which mrapp opens or changes a file. Each behaves as its POSIX namesake, errno
// included. Tests override them to inject faults. Any thread may call.
class SystemCalls {
 public:
  virtual ~SystemCalls() = default;
  virtual int open(const std::string& path, int flags, mode_t mode);
  virtual ssize_t write(int descriptor, const std::string& path, std::string_view bytes);
  virtual int fsync(int descriptor, const std::string& path);
  virtual int rename(const std::string& from, const std::string& to);
  virtual int mkdir(const std::string& path, mode_t mode);
  virtual int remove(const std::string& path);
};

SystemCalls& system_calls();

// For tests, while no job runs. Null restores the real one.
void use_system_calls(SystemCalls* replacement);

}  // namespace mr::detail
