// table-writers NOTES NAME OPTION=VALUE...: eight writers, dealt out over the ranks, change the
// table t until the file NOTES/stop is there. Each keeps the number of its last acknowledged round
// in NOTES/NAME-WRITER, and notes in NOTES/wrong any answer that breaks a guarantee.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <mr/table.hpp>
#include <random>
#include <thread>

#include "programs/trouble.hpp"

namespace {

constexpr int writers = 8;
constexpr int rows_of_a_writer = 50;

class Writer {
 public:
  Writer(mr::Table table, std::string notes, std::string launch, int number)
      : table_(std::move(table)),
        notes_(std::move(notes)),
        launch_(std::move(launch)),
        number_(number),
        random_(number) {}

  void run() {
    for (std::int64_t round = 1; !std::filesystem::exists(notes_ + "/stop"); ++round) {
      write(round);
      std::ofstream(notes_ + '/' + name(number_), std::ios::app) << '.';
      read_another();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

 private:
  std::string name(int writer) const { return fmt::format("{}-{}", launch_, writer); }
  std::string row(int writer, std::int64_t round) const {
    return fmt::format("{:02}-{}", round % rows_of_a_writer, name(writer));
  }
  void require(bool holds, const std::string& what) const {
    if (!holds)
      std::ofstream(notes_ + "/wrong", std::ios::app) << name(number_) << ": " << what << '\n';
  }

  void write(std::int64_t round) {
    const std::string value = fmt::format("{:0100}", round);
    require(table_.increment("own-" + name(number_), "count:", 1) == round,
            "an increment did not count once");
    // The total must always be the sum of the other columns.
    table_.apply(mr::RowMutation("shared")
                     .add("count:", 1)
                     .set("a:" + name(number_), std::to_string(round)));
    const std::string before = std::to_string(round - 1);
    require(table_.check_and_mutate(
                "a:", round == 1 ? std::nullopt : std::optional<std::string_view>(before),
                mr::RowMutation("checked-" + name(number_)).set("a:", std::to_string(round))),
            "a checked mutation that was sent again saw itself");
    mr::BatchWriter batch = table_.writer();
    batch.apply(
        mr::RowMutation(row(number_, round)).delete_row().set("a:", value).set("b:", value));
    batch.put(fmt::format("{}-every-{}-{}", round % 10, name(number_), round), "b:", "");
  }

  void read_another() {
    const int other = static_cast<int>(random_() % writers);
    std::error_code absent;
    const auto round =
        static_cast<std::int64_t>(std::filesystem::file_size(notes_ + '/' + name(other), absent));
    if (absent || round == 0) return;
    const auto rows =
        table_.get_many({row(other, round), "own-" + name(other)}, {.versions = mr::all_versions});
    require(rows[0].cells.size() == 2 && rows[0].cells[0].value == rows[0].cells[1].value,
            "a row is torn or missing");
    require(!rows[0].empty() && std::stoll(std::string(rows[0].cells[0].value)) >= round &&
                !rows[1].empty() && rows[1].cells[0].counter() >= round,
            "a read is stale");
    std::int64_t balance = 0;
    for (const mr::Cell& cell : table_.scan(mr::RowRange::with_prefix("shared")))
      balance += cell.family() == "a" ? std::stoll(std::string(cell.value)) : -cell.counter();
    require(balance == 0, "the shared counter is off");
  }

  const mr::Table table_;
  const std::string notes_;
  const std::string launch_;
  const int number_;
  std::minstd_rand random_;
};

mr::Options options_of(const std::vector<std::string>& arguments) {
  mr::Options options{.memory = 4 << 20};
  for (const std::string& argument : arguments) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("db=")) options.db = value;
    if (argument.starts_with("store=")) options.store = value;
    if (argument.starts_with("locks=")) options.locks = value;
    if (argument.starts_with("timeout=")) options.worker_timeout = std::stod(value);
  }
  return options;
}

}  // namespace

int main(int argc, char** argv) {
  trouble::install_file_faults();
  MPI_Init(&argc, &argv);
  trouble::event("start");
  const auto body = [argv](const mr::Database& db) {
    std::vector<std::future<void>> threads;
    for (int number = db.rank(); number < writers; number += db.ranks())
      threads.push_back(std::async(std::launch::async, &Writer::run,
                                   Writer(db.table("t"), argv[1], argv[2], number)));
    for (auto& thread : threads) thread.get();
  };
  try {
    const bool lost_any =
        !mr::with_database(options_of({argv + 3, argv + argc}), MPI_COMM_WORLD, body).empty();
    trouble::event("closed");
    if (!lost_any) MPI_Finalize();  // after a death it may never return
    return 0;
  } catch (const mr::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return static_cast<int>(error.status());
  }
}
