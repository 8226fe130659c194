// Preloaded into a rank, this counts the messages that it sends through MPI_Ialltoallv, and appends
// their number and bytes to the file GAUGE_LOG. With GAUGE_READ_RATE and GAUGE_WRITE_RATE it also
// gives the files under TMPDIR a disk of so many bytes a second, which the ranks that have that
// directory share.
#include <fcntl.h>
#include <mpi.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

long messages = 0;
long message_bytes = 0;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// When the disk will have done all that it has been given.
std::atomic<double>& disk_free_at() {
  static void* const shared = [] {
    const int file =
        open((setting("TMPDIR") + "/disk").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ftruncate(file, sizeof(double)) != 0) std::abort();
    return mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }();
  return *static_cast<std::atomic<double>*>(shared);
}

void wait_for_disk(int file, std::size_t bytes, double rate) {
  static const std::string scratch = setting("TMPDIR") + "/mrapp-";
  std::array<char, 4096> path{};
  if (rate == 0 ||
      readlink(("/proc/self/fd/" + std::to_string(file)).c_str(), path.data(), path.size() - 1) <
          0 ||
      !std::string_view(path.data()).starts_with(scratch)) {
    return;
  }
  const double now =
      std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  double free_at = disk_free_at();
  double done = 0;
  do {
    done = std::max(free_at, now) + static_cast<double>(bytes) / rate;
  } while (!disk_free_at().compare_exchange_weak(free_at, done));
  // A short wait is left to add up, as it does in a disk's queue.
  if (done - now > 1e-3) std::this_thread::sleep_for(std::chrono::duration<double>(done - now));
}

}  // namespace

extern "C" {
ssize_t gauged_pread(int file, void* to, size_t size, off_t offset) __asm__("pread");
ssize_t gauged_write(int file, const void* from, size_t size) __asm__("write");

int MPI_Ialltoallv(const void* sendbuf, const int sendcounts[], const int sdispls[],
                   MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                   const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm,
                   MPI_Request* request) {
  int members = 0;
  MPI_Comm_size(comm, &members);
  for (int member = 0; member < members; ++member) {
    messages += sendcounts[member] > 0 ? 1 : 0;
    message_bytes += sendcounts[member];
  }
  return PMPI_Ialltoallv(sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls,
                         recvtype, comm, request);
}

int MPI_Finalize() {
  const int log =
      open(setting("GAUGE_LOG").c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  dprintf(log, "%ld %ld\n", messages, message_bytes);
  close(log);
  return PMPI_Finalize();
}
}

ssize_t gauged_pread(int file, void* to, size_t size, off_t offset) {
  static const double rate = std::strtod(setting("GAUGE_READ_RATE").c_str(), nullptr);
  wait_for_disk(file, size, rate);
  return syscall(SYS_pread64, file, to, size, offset);
}

ssize_t gauged_write(int file, const void* from, size_t size) {
  static const double rate = std::strtod(setting("GAUGE_WRITE_RATE").c_str(), nullptr);
  wait_for_disk(file, size, rate);
  return syscall(SYS_write, file, from, size);
}
