// Writes every block of HDF5 input with its place, for tests to put together again.
#include <fstream>
#include <mr/mapreduce.hpp>

namespace {

bool any_axis = false;
std::string form = "decoded";

std::int64_t bytes_read_by_this_thread() {
  std::string label;
  std::int64_t bytes = 0;
  std::ifstream("/proc/thread-self/io") >> label >> bytes;
  return bytes;
}

template <class T>
void write_array(std::span<const T> items, auto& out) {
  const std::uint64_t size = items.size_bytes();
  out.write(std::string_view(reinterpret_cast<const char*>(&size), sizeof size),
            std::string_view(reinterpret_cast<const char*>(items.data()), size));
}

struct Dump {
  static void setup(auto& out) { out.count("bytes_read", -bytes_read_by_this_thread()); }
  void operator()(const mr::Rows& rows, auto& out) const {
    for (std::size_t i = 0; i < rows.datasets(); ++i) {
      write_array<std::uint64_t>(rows.shape(i), out);
      write_array<std::uint64_t>(rows.origin(i), out);
      write_array<std::uint64_t>(rows.extent(i), out);
      if (form == "decoded") write_array(rows.get<double>(i), out);
      if (form == "single") write_array(rows.get<float>(i), out);
      if (form == "integers") write_array(rows.get<std::int64_t>(i), out);
      if (form == "stored") write_array(rows.stored<double>(i), out);
      if (form == "missing") write_array(rows.missing(i), out);
    }
  }
  static void teardown(auto& out) { out.count("bytes_read", bytes_read_by_this_thread()); }
};

}  // namespace

int main(int argc, char** argv) {
  return mr::main(argc, argv,
                  mr::Job<>("dump-datasets")
                      .option("--any-axis", any_axis, "Rows may be cut")
                      .option("--form", form, "decoded, single, integers, stored or missing")
                      .choose([](mr::Options&) -> mr::AnyJob {
                        const mr::Cut cut = any_axis ? mr::Cut::any_axis : mr::Cut::first_axis;
                        return mr::Job<>("").map(mr::Datasets({}, cut), Dump{});
                      }));
}
