#include "base/host/limits.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "base/buffer.hpp"

namespace mr::detail {
namespace {

rlimit limit_on(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit;
}

// `field` names what the limit counts, in /proc/self/status.
std::uint64_t left_under(int resource, const char* field) {
  const std::uint64_t limit = limit_on(resource).rlim_cur;
  if (limit == RLIM_INFINITY) return UINT64_MAX;
  std::ifstream status("/proc/self/status");
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word && !(word == field && status >> kibibytes);) {
  }
  return limit - std::min(limit, kibibytes * KiB);
}

}  // namespace

std::uint64_t open_file_limit() { return limit_on(RLIMIT_NOFILE).rlim_cur; }

void raise_open_file_limit() {
  constexpr rlim_t enough = 1024;  // a child that calls select() can take no more
  rlimit limit = limit_on(RLIMIT_NOFILE);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(enough, limit.rlim_max));
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::uint64_t memory_within_limits() {
  // Each thread that is yet to start maps a stack, and 64 MiB for malloc.
  constexpr std::uint64_t for_threads = 512 * MiB;
  const std::uint64_t left =
      std::min(left_under(RLIMIT_AS, "VmSize:"), left_under(RLIMIT_DATA, "VmData:"));
  return std::max((left - std::min(left, for_threads)) / 2, left / 16);
}

}  // namespace mr::detail
