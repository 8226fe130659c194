// Random mutations and reads, beside a std::map that applies each rule at once.
#include <mr/table.hpp>
#include <random>

#include "mpi/job_test.hpp"
#include "table/inspect.hpp"

namespace mr::test {
namespace {

using ModelCell = std::tuple<std::string, std::string, Timestamp, std::string>;

class TableModel {
 public:
  explicit TableModel(unsigned seed) : random_(seed) {}

  std::vector<Family> families() const {
    std::vector<Family> rules;
    for (const auto& [name, limit] : limits_) rules.push_back({name, limit});
    return rules;
  }

  void step(const Database& db, const Table& table, BatchWriter& writer) {
    const std::size_t choice = below(1000);
    if (choice < 800) return writer.apply(mutate());
    writer.flush();
    if (choice < 803) return db.compact("t");
    if (choice >= 808) return compare(table);
    const std::string family = any_family();
    limits_[family] = static_cast<std::uint32_t>(below(4));
    for (auto& [column, versions] : columns_) trim(std::get<1>(column), versions);
    db.alter("t", {.set = {{family, limits_[family]}}});
  }

  void compare(const Table& table) {
    Filter filter{.versions =
                      below(2) == 0 ? all_versions : 1 + static_cast<std::uint32_t>(below(2))};
    if (below(3) == 0) filter.columns = {any_family(), any_family() + ':' + any_text()};
    if (below(4) == 0) filter.qualifier = "a.*";
    if (below(3) == 0) filter.from = any_time();
    if (below(3) == 0) filter.until = any_time();
    const std::string row = any_row();
    // The second fills the cache of rows, and the third is answered from it.
    for (int time = 0; time < 3; ++time)
      ASSERT_EQ(cells_of(table.get(row, filter)), expected({RowRange::of_row(row)}, filter, 0));
    const std::vector<RowRange> ranges{{any_row(), any_row()}, RowRange::with_prefix(any_text())};
    const std::uint64_t limit = below(2) * below(9);
    ASSERT_EQ(cells_of(table.scan_ranges(ranges, filter, limit)), expected(ranges, filter, limit));
  }

  void compare_all(const Table& table) const {
    const Filter all{.versions = all_versions};
    ASSERT_EQ(cells_of(table.scan({}, all)), expected({{}}, all, 0));
  }

 private:
  using Column = std::tuple<std::string, std::string, std::string>;
  using Versions = std::map<Timestamp, std::string, std::greater<>>;

  static std::vector<ModelCell> cells_of(auto&& cells) {
    std::vector<ModelCell> all;
    for (const Cell& cell : cells) all.emplace_back(cell.row, cell.column, cell.time, cell.value);
    return all;
  }

  std::size_t below(std::size_t end) { return random_() % end; }
  std::string any_text() {
    std::string text;
    for (std::size_t size = below(2); size > 0; --size)
      text += std::string_view("a\0\xff", 3)[below(3)];
    return text;
  }
  std::string any_row() { return any_text() + std::string_view("ab\0\1\xff", 5)[below(5)]; }
  std::string any_family() {
    return std::next(limits_.begin(), static_cast<int>(below(limits_.size())))->first;
  }
  Timestamp any_time() { return static_cast<Timestamp>(below(8)); }

  void trim(const std::string& family, Versions& versions) {
    while (limits_[family] != 0 && versions.size() > limits_[family])
      versions.erase(std::prev(versions.end()));
  }

  RowMutation mutate() {
    RowMutation mutation(any_row());
    for (std::size_t changes = 1 + below(4); changes > 0; --changes) {
      const std::string family = any_family();
      const std::string qualifier = any_text();
      const std::string column = std::string(family).append(":").append(qualifier);
      Versions& versions = columns_[{mutation.row(), family, qualifier}];
      const Timestamp time = any_time();
      if (const std::size_t kind = below(200); kind < 160) {
        mutation.set(column, versions[time] = std::to_string(random_()), time);
        trim(family, versions);
      } else if (kind < 197) {
        const Timestamp until = below(4) == 0 ? end_of_time : time + any_time();
        mutation.delete_column(column, time, until);
        std::erase_if(versions, [&](const auto& version) {
          return version.first >= time && version.first < until;
        });
      } else {
        kind == 199 ? mutation.delete_row() : mutation.delete_family(family);
        std::erase_if(columns_, [&](const auto& each) {
          return std::get<0>(each.first) == mutation.row() &&
                 (kind == 199 || std::get<1>(each.first) == family);
        });
      }
    }
    return mutation;
  }

  std::vector<ModelCell> expected(const std::vector<RowRange>& ranges, const Filter& filter,
                                  std::uint64_t limit) const {
    std::vector<ModelCell> cells;
    std::set<std::string> rows;
    for (const auto& [key, versions] : columns_) {
      const std::string& row = std::get<0>(key);
      const std::string column = std::get<1>(key) + ':' + std::get<2>(key);
      const bool is_named = std::ranges::count(filter.columns, std::get<1>(key)) +
                                std::ranges::count(filter.columns, column) >
                            0;
      if (std::ranges::none_of(ranges,
                               [&](const RowRange& range) {
                                 return row >= range.start &&
                                        (range.end.empty() || row < range.end);
                               }) ||
          (!filter.columns.empty() && !is_named) ||
          (filter.qualifier && !std::get<2>(key).starts_with('a'))) {
        continue;
      }
      std::uint64_t given = 0;
      for (const auto& [time, value] : versions) {
        if (time < filter.from || time >= filter.until || ++given > filter.versions) continue;
        rows.insert(row);
        if (limit == 0 || rows.size() <= limit) cells.emplace_back(row, column, time, value);
      }
    }
    return cells;
  }

  std::mt19937 random_;
  std::map<std::string, std::uint32_t> limits_{{"f", 0}, {"f-", 2}, {"g", 1}};
  std::map<Column, Versions> columns_;
};

class TableProperty : public JobTest {};

TEST_F(TableProperty, AnswersAsAMapDoesThroughFlushesSplitsCompactionsAndRestarts) {
  const int seeds = std::stoi(detail::environment("MR_TABLE_SEEDS").value_or("2"));
  for (int seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    options_.db = directory_ + "/db" + std::to_string(seed);
    TableModel model(100 * ranks() + seed);
    for (int launch = 0; launch < 4; ++launch) {
      with_database(options_, MPI_COMM_WORLD, [&](const Database& db) {
        if (db.rank() != 0) return;
        const Table table = db.create("t", model.families(),
                                      {.tablet_size = 600U + 3000 * (seed % 2), .may_exist = true});
        BatchWriter writer = table.writer();
        for (int steps = 0; steps < 100 + 150 * launch && !HasFailure(); ++steps)
          model.step(db, table, writer);
        writer.flush();
        model.compare_all(table);
        model.compare_all(Database::open(options_.db).table("t"));
      });
    }
    EXPECT_GT(describe_table(detail::tables::Directory::open(options_.db), "t").tablets, 2U);
  }
}

}  // namespace
}  // namespace mr::test
