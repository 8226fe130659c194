// The mass in each cell of a grid, from HDF5 to HDF5: density 'run*.h5:/mass,/position' -o OUT
#include <cmath>
#include <mr/mapreduce.hpp>

using Cell = std::array<std::int64_t, 3>;

int main(int argc, char** argv) {
  double width = 1;
  auto job = mr::Job<Cell, mr::ExactSum>("density")
                 .option("--cell", width, "The width of a cell (1)")
                 .map(mr::Datasets({"/mass", "/position"}),
                      [&](const mr::Rows& rows, auto& out) {
                        const auto mass = rows.get<double>(0);
                        const auto position = rows.get<double>(1);
                        if (position.size() != 3 * rows.size())
                          throw std::runtime_error("a position needs 3 numbers");
                        for (std::size_t row = 0; row < rows.size(); ++row) {
                          const auto place = position.subspan(3 * row, 3);
                          if (std::isnan(mass[row] + place[0] + place[1] + place[2])) {
                            out.count("incomplete");  // a missing number is NaN
                            continue;
                          }
                          Cell cell{};
                          for (std::size_t axis = 0; axis < 3; ++axis) {
                            cell[axis] = std::llround(std::floor(place[axis] / width));
                          }
                          out.emit(cell, mass[row]);
                        }
                      })
                 .combine(std::plus{})
                 .reduce([](const Cell& cell, auto& masses,
                            auto& out) { out.emit(cell, mr::sum(masses).value()); },
                         mr::DatasetWriter<Cell, double>("/cell", "/mass"));
  return mr::main(argc, argv, job);
}
