// What mr::run does with the MPI and the process of the program that calls it.
#include <csignal>
#include <future>
#include <numeric>
#include <thread>

#include "base/deferred_writes.hpp"
#include "mpi/job_test.hpp"

namespace {
std::uint64_t bytes_through_alltoallv = 0;
std::uint64_t largest_round = 0;
}  // namespace

// The profiling interface: the library's call comes here first.
extern "C" int MPI_Ialltoallv(const void* sendbuf, const int sendcounts[], const int sdispls[],
                              MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                              const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm,
                              MPI_Request* request) {
  int members = 0;
  MPI_Comm_size(comm, &members);
  const auto bytes = std::accumulate(sendcounts, sendcounts + members, std::uint64_t{0});
  bytes_through_alltoallv += bytes;
  largest_round = std::max(largest_round, bytes);
  return PMPI_Ialltoallv(sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls,
                         recvtype, comm, request);
}

namespace mr::test {
namespace {

using Host = JobTest;

TEST_F(Host, TheShuffleGoesThroughAlltoallvInBoundedRounds) {
  if (ranks() < 3) GTEST_SKIP() << "one worker has no one to send to";
  set_inputs({std::string(400, '\n')});
  options_.split_size = 10;
  options_.reducers = 16;
  options_.memory = 1 << 20;
  const auto job =
      Job<std::uint64_t, std::string>("spread")
          .map([](auto, auto& out) { out.emit(out.offset(), std::string(10'000, 'v')); })
          .reduce([](auto key, auto&, auto& out) { out.emit(key); });
  bytes_through_alltoallv = largest_round = 0;
  run(job);
  MPI_Allreduce(MPI_IN_PLACE, &bytes_through_alltoallv, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_GT(bytes_through_alltoallv, 400 * 10'000 / 5);  // what a worker holds itself stays put
  EXPECT_LE(largest_round, options_.memory / 16);
}

TEST_F(Host, ASlowWorkerIsGivenFewerTasks) {
  if (ranks() < 3) GTEST_SKIP() << "it takes two workers";
  set_inputs({std::string(200, '\n')});
  options_.split_size = 1;
  options_.backups = false;
  const bool slow = rank() == 1;
  run(word_count().map([slow](auto, auto& out) {
    if (slow) std::this_thread::sleep_for(std::chrono::milliseconds(400));
    out.count("on the slow worker", slow ? 1 : 0);
  }));
  EXPECT_GE(report_.counters.at("on the slow worker"), 1);
  EXPECT_LT(report_.counters.at("on the slow worker"), 100 / (ranks() - 1));
}

TEST_F(Host, ItsMessagesErrorHandlerAndSignalHandlersAreLeftAlone) {
  set_inputs({"a b a"});
  const auto own_handler = +[](int /*signal*/) {};
  const auto earlier = std::signal(SIGTERM, own_handler);
  struct sigaction crash_before {};
  sigaction(SIGSEGV, nullptr, &crash_before);
  int received = 0;
  MPI_Request pending = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &pending);

  options_.handle_signals = true;
  EXPECT_EQ(run_joined(word_count()), "a\t2\nb\t1\n");

  const int sent = 42;
  MPI_Send(&sent, 1, MPI_INT, rank(), 0, MPI_COMM_WORLD);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  EXPECT_EQ(received, sent);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
  struct sigaction crash_after {};
  sigaction(SIGSEGV, nullptr, &crash_after);
  EXPECT_EQ(crash_after.sa_handler, crash_before.sa_handler);
  EXPECT_EQ(std::signal(SIGTERM, earlier), own_handler);
}

TEST_F(Host, TwoHalvesRunJobsAtOnce) {
  set_inputs({"even", "odd odd"});
  MPI_Barrier(MPI_COMM_WORLD);
  const int half = rank() % 2;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, half, 0, &comm);
  options_.inputs = {options_.inputs[half]};
  options_.output += std::to_string(half);
  EXPECT_EQ(mr::run(word_count(), options_, comm).counters.at("mr.map_output_records"), half + 1);
  MPI_Comm_free(&comm);
}

TEST_F(Host, LocalRunsUserCodeOnTheCallingThreadOfRankZero) {
  set_inputs({"a"});
  options_.local = true;
  const auto caller = rank() == 0 ? std::this_thread::get_id() : std::thread::id();
  EXPECT_EQ(run_joined(word_count().map([caller](auto word, auto& out) {
              out.emit(word, std::this_thread::get_id() == caller ? 1 : 0);
            })),
            "a\t1\n");
}

TEST_F(Host, ACancelledTaskThatIsSlowToReturnIsWaitedFor) {
  if (ranks() < 3) GTEST_SKIP() << "it takes two workers";
  set_inputs({std::string(20, '\n')});
  options_.split_size = 1;
  std::atomic<int> inside = 0;
  const bool slow = rank() == 1;
  testing::internal::CaptureStderr();
  run(word_count().map([&](auto, auto&) {
    ++inside;
    if (slow) std::this_thread::sleep_for(std::chrono::seconds(4));
    --inside;
  }));
  EXPECT_EQ(inside, 0);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(said.empty() || (slow && said.find("waiting for a cancelled task") != said.npos))
      << said;
}

TEST_F(Host, ACrashInATaskIsAnExceptionInTheHost) {
  set_inputs({"a"});
  EXPECT_NE(failure_of(word_count().map([](auto, auto&) { std::abort(); })).find("SIGABRT"),
            std::string::npos);
  // Or a later write to a table would be kept back for that task, and lost.
  EXPECT_EQ(std::async(std::launch::async, detail::DeferredWrites::current).get(), nullptr);
  EXPECT_EQ(run_joined(word_count()), "a\t1\n");
}

}  // namespace
}  // namespace mr::test
