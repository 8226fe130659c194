#include <fcntl.h>
#include <fmt/format.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/fs/file.hpp"
#include "base/fs/system_calls.hpp"
#include "base/host/machine.hpp"
#include "programs/trouble.hpp"

namespace trouble {
namespace {

using mr::detail::environment;

std::string rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (const auto number = environment(name)) return *number;
  }
  return "0";
}

// TROUBLE_FAULT is "<N> <once|always|kill|hang>": what happens at the Nth call that changes a file
// whose path holds TROUBLE_FAULT_PATH.
class FaultyFiles final : public mr::detail::SystemCalls {
 public:
  FaultyFiles() { std::istringstream(setting("FAULT")) >> fault_at_ >> kind_; }

  int open(const std::string& path, int flags, mode_t mode) override {
    return (flags & O_CREAT) != 0 && fails(path) ? -1 : SystemCalls::open(path, flags, mode);
  }
  ssize_t write(int descriptor, const std::string& path, std::string_view bytes) override {
    if (scratch_bytes_ > 0 && path.find("/mrapp-") != std::string::npos &&
        (scratch_used_ += bytes.size()) > scratch_bytes_) {
      errno = ENOSPC;
      return -1;
    }
    if (path.ends_with(".pack")) event("pack");
    // In two halves, so that a fault may leave a torn write.
    const std::size_t size =
        fault_at_ > 0 && bytes.size() > 2000 ? bytes.size() / 2 + 1000 : bytes.size();
    return fails(path) ? -1 : SystemCalls::write(descriptor, path, bytes.substr(0, size));
  }
  int fsync(int descriptor, const std::string& path) override {
    if (path.find("/launch-") != std::string::npos) event("sync");
    return fails(path) ? -1 : SystemCalls::fsync(descriptor, path);
  }
  int rename(const std::string& from, const std::string& to) override {
    if (to.find("/part-") != std::string::npos) event("publish");
    if (to.ends_with("/_SUCCESS")) event("commit");
    if (to.ends_with("/_SUCCESS") && to.find("/stages-") == std::string::npos) event("success");
    if (to.find("/old-") != std::string::npos) event("discard");
    const int result = fails(to) ? -1 : SystemCalls::rename(from, to);
    if (to.find("/state-") != std::string::npos) event("checkpoint");
    return result;
  }
  int mkdir(const std::string& path, mode_t mode) override {
    if (path.ends_with("/_checkpoint")) event("claim");
    return fails(path) ? -1 : SystemCalls::mkdir(path, mode);
  }

 private:
  bool fails(const std::string& path) {
    if (fault_at_ == 0 || path.find(fault_path_) == std::string::npos) return false;
    const std::uint64_t call = ++calls_;
    if (call < fault_at_ || (call > fault_at_ && kind_ == "once")) return false;
    event("fault");
    if (kind_ == "kill") raise(SIGKILL);
    while (kind_ == "hang") pause();
    errno = EIO;
    return true;
  }

  std::uint64_t fault_at_ = 0;
  std::string kind_;
  std::string fault_path_ = setting("FAULT_PATH");
  std::uint64_t scratch_bytes_ = static_cast<std::uint64_t>(number("SCRATCH_BYTES"));
  std::atomic<std::uint64_t> calls_{0};
  std::atomic<std::uint64_t> scratch_used_{0};
};

int count_in_launch(const std::string& kind) {
  std::ifstream events(setting("EVENTS"));
  int count = 0;
  for (std::string line; std::getline(events, line);)
    count += line.substr(0, line.find_first_of(": ")) == kind ? 1 : 0;
  return count;
}

// `gate` is "<N> <path>": once `count` has reached N, wait until that file exists.
void wait_at_gate(const std::string& gate, int count) {
  while (count >= std::stoi(gate) && !mr::detail::exists(gate.substr(gate.find(' ') + 1)))
    usleep(5000);
}

}  // namespace

std::string setting(const std::string& name) {
  if (environment(("TROUBLE_" + name + "_RANK").c_str()).value_or(rank()) != rank()) return {};
  return environment(("TROUBLE_" + name).c_str()).value_or("");
}

double number(const std::string& name) { return std::strtod(setting(name).c_str(), nullptr); }

void event(const std::string& what) {
  std::ofstream(setting("EVENTS"), std::ios::app)
      << fmt::format("{} {} {}\n", what, rank(), getpid());
  const std::string kind = what.substr(0, what.find(':'));
  std::string name = kind;
  std::transform(name.begin(), name.end(), name.begin(), ::toupper);
  if (const int signal = static_cast<int>(number(name + "_SIGNAL"))) raise(signal);
  static std::atomic<int> count_in_rank{0};
  if (const std::string gate = setting(name + "_GATE"); !gate.empty())
    wait_at_gate(gate, ++count_in_rank);
  if (const std::string gate = setting(name + "_HOLD"); !gate.empty())
    wait_at_gate(gate, count_in_launch(kind));
  const double seconds = number(name + "_SLEEP") * std::max(number("SLOWNESS"), 1.0);
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

void install_file_faults() {
  static FaultyFiles files;
  mr::detail::use_system_calls(&files);
}

}  // namespace trouble

extern "C" int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  const int result = PMPI_Init_thread(argc, argv, required, provided);
  trouble::event("init");
  return result;
}

extern "C" int MPI_Finalize() {
  trouble::event("finalize");
  return PMPI_Finalize();
}

// Tells of each round of the exchange, once it is under way.
extern "C" int MPI_Ialltoallv(const void* sendbuf, const int sendcounts[], const int sdispls[],
                              MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                              const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm,
                              MPI_Request* request) {
  const int result = PMPI_Ialltoallv(sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts,
                                     rdispls, recvtype, comm, request);
  trouble::event("exchange");
  return result;
}
