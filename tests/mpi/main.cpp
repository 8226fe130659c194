#include <iostream>

#include "mpi/job_test.hpp"
#include "rpc/launcher.hpp"

namespace {

// Under a launcher and outside MPI, a rank must not take itself for all the ranks.
bool is_refused_outside_mpi(const std::string& remedy) {
  const auto job = mr::Job<>("outside").map(
      mr::Items<int>{}, [](int item, auto& out) { out.write(std::to_string(item)); });
  const auto refuses = [&](const std::function<void()>& call) {
    try {
      call();
    } catch (const mr::Error& error) {
      if (std::string_view(error.what()).ends_with(remedy)) return true;
    }
    std::cerr << "no refusal said to call it " << remedy << '\n';
    return false;
  };
  return refuses([&] { mr::run_in_memory(job, std::array{7}, MPI_COMM_WORLD); }) &&
         refuses([&] { mr::run(job, {}, MPI_COMM_WORLD); }) &&
         refuses([&] { mr::with_store("none", MPI_COMM_WORLD, [](auto&) {}); }) &&
         mr::run_in_memory(job, std::array{7}, MPI_COMM_SELF).text() == "7";
}

}  // namespace

int main(int argc, char** argv) try {
  const bool launched = mr::detail::Launcher::find().needs_mpi();
  if (launched && !is_refused_outside_mpi("after MPI_Init")) return 1;
  MPI_Init(&argc, &argv);  // the plain call, which is all that a host program need make
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(brief, true);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return launched && !is_refused_outside_mpi("before MPI_Finalize") ? 1 : status;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
