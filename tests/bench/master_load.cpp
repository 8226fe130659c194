// master-load NODES RANKS_PER_NODE OUT: runs the real master of a job whose tasks take five
// seconds, and prints what that costs. The workers are stand-ins behind a stand-in for MPI, all in
// this process, so their own small cost is counted too.
#include <fmt/format.h>
#include <sys/resource.h>

#include <cstring>
#include <deque>
#include <mr/mapreduce.hpp>
#include <numeric>
#include <random>

#include "base/buffer.hpp"
#include "base/clock.hpp"
#include "driver/launch.hpp"
#include "job/messages.hpp"
#include "rpc/envelope.hpp"
#include "rpc/mpi_link.hpp"

namespace {

using namespace mr::detail;

constexpr double task_seconds = 5;
constexpr std::size_t frame_size = MpiLink::frame_size;
constexpr std::uint64_t conversation = 1;

struct StandIn {
  char* posted = nullptr;  // rank 0's receive
  std::string arriving;
  std::deque<std::string> frames;
  double free_at = 0;
  std::array<char, 256> as_large_as_a_request{};
};

class Workers {
 public:
  Workers(Rank nodes, Rank ranks_per_node)
      : ranks(nodes * ranks_per_node + 1), ranks_per_node_(ranks_per_node) {
    for (Rank rank = 1; rank < ranks.size(); ++rank)
      say(rank, message::Hello{fmt::format("node{}", node_of(rank)), rank, 512 * GiB, 512 * GiB,
                               "/scratch"});
  }

  std::uint64_t node_of(Rank rank) const { return (rank - 1) / ranks_per_node_; }

  void take_frame(Rank rank, std::string_view frame) {
    std::string& bytes = ranks[rank].arriving;
    bytes += frame;
    if (frame.size() == frame_size) return;
    const std::size_t size = bytes.size() - sizeof(int) - sizeof(Envelope);
    const auto envelope = load<Envelope>(&bytes[size]);
    ++messages;
    if (envelope.kind == Envelope::Kind::goodbye)
      send(rank, {.kind = Envelope::Kind::goodbye}, to_bytes(true));
    // A site's outputs are only long, and the stand-ins have no use for them.
    if (envelope.method == method_of<ToWorker>() + conversation && size < frame_size)
      std::visit([&](const auto& each) { obey(rank, each); },
                 from_bytes<ToWorker>({bytes.data(), size}));
    std::string().swap(bytes);
  }

  void run_until_now() {
    const double now = steady_seconds();
    for (; !due_.empty() && due_.begin()->first <= now; due_.erase(due_.begin()))
      say(due_.begin()->second.first, due_.begin()->second.second);
    if (now < next_heartbeat_) return;
    next_heartbeat_ = now + 0.5;
    for (Rank relay = 1; relay < ranks.size(); relay += ranks_per_node_) {
      std::vector<Rank> heard(ranks_per_node_ - 1);
      std::iota(heard.begin(), heard.end(), relay + 1);
      send(relay, {.kind = Envelope::Kind::heartbeat}, to_bytes(heard));
    }
  }

  std::vector<StandIn> ranks;
  std::uint64_t messages = 0;

 private:
  void send(Rank rank, const Envelope& envelope, std::string bytes) {
    ++messages;
    bytes.append(reinterpret_cast<const char*>(&envelope), sizeof envelope);
    ranks[rank].frames.push_back(*MpiLink::seal(std::move(bytes), nullptr));
  }
  void say(Rank rank, const ToMaster& message) {
    send(rank, {method_of<ToMaster>() + conversation}, to_bytes(message));
  }

  void work(Rank rank, TaskResult result) {
    double& free_at = ranks[rank].free_at;
    free_at = std::max(free_at, steady_seconds()) +
              task_seconds * std::uniform_real_distribution(0.8, 1.2)(random_);
    result.counters = {{counter::input_bytes, 100},
                       {counter::input_records, 1},
                       {counter::output_bytes, 1},
                       {counter::output_records, 1}};
    due_.emplace(free_at, std::pair(rank, std::move(result)));
  }
  void obey(Rank rank, const LaunchPlan& /*plan*/) { say(rank, message::Progress{true}); }
  void obey(Rank rank, const TaskOrder& order) {
    work(rank, {.attempt = order.attempt,
                .output = {fmt::format("/scratch/mrapp-0123456789abcdef-0123456789abcdef-{}/map-{}",
                                       rank, rank),
                           order.attempt << 29U, 400'000'000, 1, rank}});
  }
  void obey(Rank rank, const message::Reduces& order) {
    say(rank, message::Fetched{order.reduces.attempt,
                               std::vector<std::uint64_t>(order.reduces.count, GiB)});
    for (std::uint32_t index = 0; index < order.reduces.count; ++index)
      work(rank, {.attempt = order.reduces.attempt + index});
  }
  void obey(Rank rank, const message::Finish& /*finish*/) { say(rank, message::Bye{}); }
  void obey(Rank /*rank*/, const auto& /*other*/) {}

  Rank ranks_per_node_;
  std::multimap<double, std::pair<Rank, ToMaster>> due_;
  double next_heartbeat_ = 0;
  std::mt19937 random_{1};
};

Workers* workers = nullptr;

}  // namespace

// Rank 0 posts its receives in the order of the ranks. Every other call completes at once.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
extern "C" {
int MPI_Comm_rank(MPI_Comm, int* rank) { return *rank = 0, MPI_SUCCESS; }
int MPI_Comm_size(MPI_Comm, int* size) {
  return *size = static_cast<int>(workers->ranks.size()), MPI_SUCCESS;
}
int MPI_Comm_split(MPI_Comm comm, int, int, MPI_Comm* result) {
  return *result = comm, MPI_SUCCESS;
}
int MPI_Comm_set_errhandler(MPI_Comm, MPI_Errhandler) { return MPI_SUCCESS; }
int MPI_Comm_free(MPI_Comm* comm) { return *comm = MPI_COMM_NULL, MPI_SUCCESS; }
int MPI_Ibcast(void*, int, MPI_Datatype, int, MPI_Comm, MPI_Request*) { return MPI_SUCCESS; }
int MPI_Test(MPI_Request*, int* flag, MPI_Status*) { return *flag = 1, MPI_SUCCESS; }
int MPI_Scatter(const void*, int, MPI_Datatype, void*, int, MPI_Datatype, int, MPI_Comm) {
  return MPI_SUCCESS;
}
int MPI_Scatterv(const void*, const int*, const int*, MPI_Datatype, void*, int, MPI_Datatype, int,
                 MPI_Comm) {
  return MPI_SUCCESS;
}
int MPI_Gather(const void*, int, MPI_Datatype, void* to, int, MPI_Datatype, int, MPI_Comm) {
  for (Rank rank = 1; rank < workers->ranks.size(); ++rank)
    static_cast<std::uint64_t*>(to)[rank] = workers->node_of(rank);
  return MPI_SUCCESS;
}
int MPI_Isend(const void* from, int size, MPI_Datatype, int rank, int, MPI_Comm, MPI_Request*) {
  workers->take_frame(rank, {static_cast<const char*>(from), static_cast<std::size_t>(size)});
  return MPI_SUCCESS;
}
int MPI_Irecv(void* to, int, MPI_Datatype, int rank, int, MPI_Comm, MPI_Request* request) {
  workers->ranks[rank].posted = static_cast<char*>(to);
  return *request = MPI_REQUEST_NULL, MPI_SUCCESS;
}
int MPI_Testsome(int count, MPI_Request*, int* done, int* indexes, MPI_Status* statuses) {
  workers->run_until_now();
  *done = 0;
  for (int index = 0; index < count; ++index) {
    StandIn& worker = workers->ranks[index + 1];
    if (worker.frames.empty()) continue;
    statuses[*done].MPI_TAG =
        static_cast<int>(worker.frames.front().copy(worker.posted, frame_size));
    indexes[(*done)++] = index;
    worker.frames.pop_front();
  }
  return MPI_SUCCESS;
}
int MPI_Get_count(const MPI_Status* status, MPI_Datatype, int* count) {
  return *count = status->MPI_TAG, MPI_SUCCESS;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("give NODES RANKS_PER_NODE OUT");
  Workers stand_ins(static_cast<Rank>(std::stoul(argv[1])), static_cast<Rank>(std::stoul(argv[2])));
  workers = &stand_ins;
  const auto count = static_cast<std::uint32_t>(stand_ins.ranks.size() - 1);
  const auto job = mr::Job<std::string, int>("load")
                       .map([](auto, auto&) {})
                       .combine(std::plus{})
                       .blank_input(10ULL * count);
  const double started = steady_seconds();
  World world(MPI_COMM_WORLD);
  Session session(world, "load", started, mr::Options{}.worker_timeout);
  const JobOutcome outcome = launch(job,
                                    {.output = argv[3],
                                     .overwrite = true,
                                     .reducers = std::min(4 * count, 80'000U),
                                     .split_size = 100,
                                     .record_size = 100,
                                     .quiet = true},
                                    session);
  if (outcome.status != mr::Status::done) throw std::runtime_error(outcome.message);
  const double seconds = steady_seconds() - started;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const double busy = static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                      static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
  fmt::print(
      R"({{"seconds": {:.1f}, "cores": {:.3f}, "megabytes": {}, "messages": {}, "tasks": {}}})"
      "\n",
      seconds, busy / seconds, usage.ru_maxrss * 1024 / 1'000'000, stand_ins.messages,
      outcome.counters.at(counter::input_records));
} catch (const std::exception& error) {
  fmt::print(stderr, "master-load: {}\n", error.what());
  return 1;
}
