// store-client STORE DIRECTORY: each rank carries out the lines of DIRECTORY/orders-RANK on the
// public API, and adds a line to DIRECTORY/answers-RANK for each that has been acknowledged.
#include <fmt/format.h>
#include <zlib.h>

#include <fstream>
#include <mr/mapreduce.hpp>
#include <sstream>

#include "programs/trouble.hpp"

namespace {

std::string repeated(const std::string& token, std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) bytes += token;
  return bytes.substr(0, size);
}

unsigned long crc_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// Of a file named *.log, its records joined.
std::string contents(const mr::Store& store, const std::string& path) {
  if (!path.ends_with(".log")) return store.open(path)->read(0, SIZE_MAX);
  std::string bytes;
  mr::read_all(mr::AppendedRecords{}, {path}, [&](std::string_view record) { bytes += record; });
  return bytes;
}

std::string carry_out(const mr::Store& store, const std::string& order) {
  std::string verb;
  std::string path;
  std::string token;
  std::size_t size = 0;
  std::istringstream(order) >> verb >> path >> token >> size;
  if (verb == "append") return std::to_string(store.append(path, repeated(token, size)));
  if (verb == "read") return store.open(path)->read(std::stoull(token), size);
  if (verb == "write") store.write(path, repeated(token, size));
  if (verb == "rename") store.rename(path, token);
  if (verb == "remove") store.remove(path);
  if (verb == "barrier") store.barrier();
  std::string answer;
  for (const auto& entry : verb == "dump" ? store.list("/") : std::vector<mr::Store::Entry>{}) {
    if (entry.path.starts_with(path))
      answer += fmt::format("{}={} ", entry.path, crc_of(contents(store, entry.path)));
  }
  return answer;
}

}  // namespace

int main(int argc, char** argv) {
  trouble::install_file_faults();
  MPI_Init(&argc, &argv);
  trouble::event("start");
  const auto body = [directory = std::string(argv[2])](const mr::Store& store) {
    std::ifstream orders(fmt::format("{}/orders-{}", directory, store.rank()));
    std::ofstream answers(fmt::format("{}/answers-{}", directory, store.rank()));
    for (std::string order; std::getline(orders, order);) {
      answers << carry_out(store, order) << std::endl;
      trouble::event("order");
    }
  };
  try {
    // After a death MPI_Finalize may never return.
    if (mr::with_store(argv[1], MPI_COMM_WORLD, body, 2).empty()) MPI_Finalize();
    return 0;
  } catch (const mr::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return static_cast<int>(error.status());
  }
}
