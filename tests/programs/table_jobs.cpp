// Jobs that use tables, steered as the trouble program is.
#include <mr/mapreduce.hpp>
#include <mr/table.hpp>

#include "programs/trouble.hpp"

namespace {

// For each value, a row with a column for each row that has it.
mr::AnyJob invert() {
  return mr::Job<std::string, std::string>("invert")
      .map(mr::TableRows{},
           [](const mr::Row& row, auto& out) {
             trouble::event("map");
             for (const mr::Cell& cell : row) out.emit(cell.value, row.key());
           })
      .reduce(
          [](const std::string& value, auto& rows, auto& out) {
            trouble::event("reduce");
            for (const std::string& row : rows) out.emit(value, "f:" + row, "");
          },
          mr::TableOutput{});
}

// Adds each line to a counter in the table t, or with --append to the file store:/log.
mr::AnyJob direct() {
  static bool appends = false;
  static std::string misuse;
  return mr::Job<std::string, int>("direct")
      .option("--append", appends, "")
      .option("--misuse", misuse, "")
      .map([](std::string_view line, auto& out) {
        if (appends) {
          mr::Store::current().append("/log", line);
        } else {
          const mr::Table table = mr::Database::current().table("t");
          if (misuse == "increment") table.increment(line, "f:");
          if (misuse == "check") table.check_and_mutate("f:", {}, mr::RowMutation(line));
          if (misuse == "drop") mr::Database::current().drop("t");
          table.apply(mr::RowMutation(line).add(misuse == "family" ? "g:" : "f:", 1));
          out.count("seen", static_cast<std::int64_t>(table.get("seed").cells.size()));
        }
        trouble::event("map");
        if (out.attempt() <= static_cast<std::uint64_t>(trouble::number("FAILURES")))
          throw std::runtime_error("on purpose");
        out.emit(line, 1);
      })
      .combine(std::plus<>());
}

// A table in the first stage and a table out of the second.
mr::AnyJob chain() {
  return mr::Job<>("chain").stages([](mr::Pipeline& pipeline) {
    const mr::Stage values = pipeline.run(mr::Job<>("values").map(
        mr::TableCells{}, [](const mr::Cell& cell, auto& out) { out.emit(cell.value, cell.row); }));
    pipeline.finish(mr::Job<>("store").map(
                        mr::KeyValueLines{},
                        [](std::string_view value, std::string_view row, auto& out) {
                          out.emit(value, "f:" + std::string(row), "");
                        },
                        mr::TableOutput{}),
                    {values});
  });
}

}  // namespace

int main(int argc, char** argv) {
  trouble::install_file_faults();
  trouble::event("start");
  return mr::main(argc, argv, std::vector{invert(), direct(), chain()});
}
