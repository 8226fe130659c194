// Preloaded into a program, this delays the system call SLOW_CALL on paths that hold the glob
// SLOW_PATH, but not the first SLOW_AFTER times. SLOW_BY is a number of seconds, or `hang` for as
// long as the file SLOW_LOG is there, or `freeze` or `kill` for the whole process, once. Each time
// it adds the process's number to SLOW_LOG. SLOW_NODE confines it to one node.
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>

namespace {

const char* setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_chosen(std::string_view call) {
  const std::string_view node = setting("SLOW_NODE");
  return call == setting("SLOW_CALL") && (node.empty() || node == setting("SLURMD_NODENAME"));
}

bool is_slow(std::string_view call, const std::string& path) {
  return is_chosen(call) &&
         fnmatch((std::string("*") + setting("SLOW_PATH") + '*').c_str(), path.c_str(), 0) == 0;
}

std::string path_of(std::string_view call, int file) {
  if (!is_chosen(call)) return {};
  std::array<char, 4096> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(file);
  return readlink(link.c_str(), path.data(), path.size() - 1) < 0 ? "" : path.data();
}

void delay(std::string_view call, const std::string& path) {
  static std::atomic<long> calls{0};
  if (!is_slow(call, path)) return;
  const long number = calls++ - std::strtol(setting("SLOW_AFTER"), nullptr, 10);
  const std::string_view by = setting("SLOW_BY");
  const int signal = by == "freeze" ? SIGSTOP : by == "kill" ? SIGKILL : 0;
  if (number < 0 || (signal != 0 && number > 0)) return;
  const long log = syscall(SYS_openat, AT_FDCWD, setting("SLOW_LOG"), O_WRONLY | O_APPEND);
  if (log < 0) return;
  const std::string line = std::to_string(getpid()) + '\n';
  syscall(SYS_write, log, line.data(), line.size());
  syscall(SYS_close, log);
  if (signal != 0) raise(signal);
  while (by == "hang" && access(setting("SLOW_LOG"), F_OK) == 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::this_thread::sleep_for(
      std::chrono::duration<double>(std::strtod(setting("SLOW_BY"), nullptr)));
}

}  // namespace

// Under other names, since the C library's headers may define these inline.
extern "C" {
int slow_open(const char* path, int flags, mode_t mode) __asm__("open");
int slow_mkdir(const char* path, mode_t mode) __asm__("mkdir");
ssize_t slow_pread(int file, void* to, size_t size, off_t offset) __asm__("pread");
ssize_t slow_preadv2(int file, const iovec* to, int count, off_t offset,
                     int flags) __asm__("preadv2");
ssize_t slow_write(int file, const void* from, size_t size) __asm__("write");
int slow_fsync(int file) __asm__("fsync");
}

int slow_open(const char* path, int flags, mode_t mode) {
  delay("open", path);
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}

int slow_mkdir(const char* path, mode_t mode) {
  delay("mkdir", path);
  return static_cast<int>(syscall(SYS_mkdirat, AT_FDCWD, path, mode));
}

ssize_t slow_pread(int file, void* to, size_t size, off_t offset) {
  delay("read", path_of("read", file));
  return syscall(SYS_pread64, file, to, size, offset);
}

// Nothing of a slow file is in memory.
ssize_t slow_preadv2(int file, const iovec* to, int count, off_t offset, int flags) {
  if (!is_slow("read", path_of("read", file)))
    return syscall(SYS_preadv2, file, to, count, offset, 0L, flags);
  errno = EAGAIN;
  return -1;
}

ssize_t slow_write(int file, const void* from, size_t size) {
  delay("write", path_of("write", file));
  return syscall(SYS_write, file, from, size);
}

int slow_fsync(int file) {
  delay("sync", path_of("sync", file));
  return static_cast<int>(syscall(SYS_fsync, file));
}
