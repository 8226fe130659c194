#include <mr/table.hpp>
#include <numeric>

#include "mpi/job_test.hpp"
#include "table/inspect.hpp"

namespace mr::test {
namespace {

class Tables : public JobTest {
 protected:
  Tables() { options_.db = directory_ + "/db"; }

  void on_all(const std::function<void(const Database&)>& body) {
    EXPECT_TRUE(with_database(options_, MPI_COMM_WORLD, body).empty());
  }
  void on_first(const std::function<void(const Database&)>& body) {
    on_all([&](const Database& db) { db.rank() == 0 ? body(db) : void(); });
  }
  detail::tables::TableUse describe(const std::string& table) const {
    return describe_table(detail::tables::Directory::open(options_.db), table);
  }
};

std::string listed(auto&& cells) {
  std::string text;
  for (const Cell& cell : cells)
    text.append(cell.row).append(" ").append(cell.column).append("=").append(cell.value) += ';';
  return text;
}

std::string refusal_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::refused);
    return error.what();
  }
  return "no refusal";
}

#define EXPECT_REFUSED(call, text) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, refusal_of([&] { call; }))

TEST_F(Tables, AllRanksIncrementOneCounterAndOneWinsACheck) {
  on_all([](const Database& db) {
    const Table table = db.create("t", {{"f", 1}}, {.may_exist = true});
    std::int64_t last = 0;
    for (int round = 0; round < 20; ++round) {
      const std::int64_t count = table.increment("row", "f:count", 2);
      EXPECT_LT(std::exchange(last, count), count);
    }
    if (table.check_and_mutate("f:owner", std::nullopt,
                               RowMutation("row").set("f:owner", "someone")))
      table.increment("row", "f:winners");
    db.barrier();
    const Row row = table.get("row");
    EXPECT_EQ(row.find("f:count").value_or(Cell{}).counter(), 40 * db.ranks());
    EXPECT_EQ(row.find("f:winners").value_or(Cell{}).counter(), 1);
    EXPECT_FALSE(row.find("f:"));
  });
}

TEST_F(Tables, ARefusedMutationChangesNothing) {
  on_first([](const Database& db) {
    const Table table = db.create("t", {{"f"}});
    table.put("r", "f:text", "abc");
    table.increment("r", "f:n", INT64_MAX);
    const std::string before = listed(table.scan());
    EXPECT_REFUSED(table.apply(RowMutation("r").delete_row().set("g:", "")),
                   "no family 'g'; it has f");
    EXPECT_REFUSED(table.apply(RowMutation("r").set("f:new", "").add("f:text", 1)),
                   "a counter has 8");
    EXPECT_REFUSED(table.apply(RowMutation("r").set("f:new", "").add("f:n", 1)), "would overflow");
    EXPECT_REFUSED(table.put("r", "f", ""), "has no colon");
    EXPECT_REFUSED(table.put("", "f:", ""), "cannot be empty");
    EXPECT_REFUSED(table.put("r", "f:", "", -2), "out of range");
    EXPECT_REFUSED(table.put(std::string(largest_row_key + 1, 'r'), "f:", ""), "limit of 64");
    EXPECT_REFUSED(table.put("r", "f:", std::string(largest_value + 1, 'v')), "limit of 16");
    EXPECT_REFUSED(table.get("r", {.qualifier = "("}), "pattern is wrong");
    EXPECT_REFUSED(db.table("u"), "there is no table 'u'");
    EXPECT_REFUSED(db.create("t", {{"f"}}), "exists");
    EXPECT_EQ(listed(table.scan()), before);
  });
}

TEST_F(Tables, TheLargestKeysAndValuesAndARowLargerThanMemoryComeBackWhole) {
  options_.memory = 4 << 20;
  const std::string long_row(largest_row_key, '\0');
  std::string value(largest_value, 'v');
  for (std::size_t at = 0; at < value.size(); at += 4099) value[at] = static_cast<char>(at);
  constexpr std::size_t columns = 300;
  const auto check = [&](const Table& table) {
    EXPECT_TRUE(table.get(long_row).find("f:" + long_row).value_or(Cell{}).value == value);
    std::size_t seen = 0;
    for (const Cell& cell : table.scan(RowRange::of_row("wide"))) {
      EXPECT_EQ(cell.qualifier(), std::to_string(1000 + seen));
      EXPECT_TRUE(cell.row == "wide" &&
                  cell.value == std::string_view(value).substr(seen++, 50'000));
    }
    EXPECT_EQ(seen, columns);
    const auto rows = table.get_many({"z", "wide", "absent", "z"});
    EXPECT_EQ(rows[1].cells.size(), columns);
    EXPECT_EQ(listed(rows[0]) + listed(rows[2]) + listed(rows[3]), "z f:=last;z f:=last;");
  };
  on_first([&](const Database& db) {
    const Table table = db.create("t", {{"f"}}, {.tablet_size = 1 << 20});
    BatchWriter writer = table.writer();
    writer.put(long_row, "f:" + long_row, value);
    for (std::size_t column = 0; column < columns; ++column)
      writer.put("wide", "f:" + std::to_string(1000 + column),
                 std::string_view(value).substr(column, 50'000));
    writer.put("z", "f:", "last");
    writer.flush();
    check(table);
  });
  check(Database::open(options_.db).table("t"));
}

TEST_F(Tables, ALargeRowThatChangesWhileItIsScannedIsNeverTorn) {
  on_first([](const Database& db) {
    const Table table = db.create("t", {{"f"}});
    const auto fill = [&](char letter) {
      RowMutation mutation("wide");
      for (int column = 100; column < 130; ++column)
        mutation.set("f:" + std::to_string(column), std::string(1 << 20, letter), 1);
      table.apply(mutation);
    };
    const auto scan_with = [&](const std::function<void()>& meanwhile) {
      std::string letters;
      for (const Cell& cell : table.scan()) {
        if (letters.empty()) meanwhile();
        letters += cell.value[0];
      }
      return letters;
    };
    // More scans than a server keeps cursors for, each stopped inside the row.
    const auto evict = [&] {
      for (int scans = 0; scans < 17; ++scans) table.scan({}, {}, 1).next();
    };
    fill('a');
    EXPECT_EQ(scan_with([&] { fill('b'), db.compact("t"); }), std::string(30, 'a'));
    EXPECT_EQ(scan_with(evict), std::string(30, 'b'));
    EXPECT_THROW(scan_with([&] { fill('c'), evict(); }), Error);
  });
}

TEST_F(Tables, TabletsSplitInUseWithoutRewritingAndSpreadOverTheServers) {
  on_first([&](const Database& db) {
    const Table table = db.create("t", {{.name = "f", .compressed = false}}, {.tablet_size = 256});
    std::vector<std::string> rows;
    BatchWriter writer = table.writer();
    for (int row = 10'000; row < 11'000; ++row)
      writer.put(rows.emplace_back(std::to_string(row)), "f:", std::string(200, 'v'));
    writer.flush();
    const auto servers = static_cast<std::uint64_t>(std::max(db.ranks() - 1, 1));
    while (describe("t").servers < servers || describe("t").tablets == 1)
      ASSERT_FALSE(table.get("10500").empty());
    EXPECT_GT(describe("t").tablets, 700U);  // so METADATA has several too
    EXPECT_EQ(describe("t").families[0].sstables, 1U);
    EXPECT_EQ(std::ranges::count_if(table.get_many(rows), &Row::empty), 0);
    std::vector<std::string> found;
    for (const Cell& cell :
         table.scan_ranges({{"10990", ""}, {"10001", "10003"}, {"10002", "10004"}}, {}, 5))
      found.emplace_back(cell.row);
    EXPECT_EQ(found, (std::vector<std::string>{"10001", "10002", "10003", "10990", "10991"}));
  });
}

TEST_F(Tables, ExpiredCellsGoAndNeverComeBack) {
  on_first([&](const Database& db) {
    const Table table = db.create("t", {{"f", 0, 3600}, {"g"}});
    table.put("r", "f:old", "", 1'000'000);
    table.put("r", "f:new", "");
    table.put("r", "g:old", "", 1'000'000);
    EXPECT_EQ(listed(table.scan()), "r f:new=;r g:old=;");
    db.alter("t", {.set = {{"g", 0, 3600}}});
    db.alter("t", {.set = {{"f"}, {"g"}}});
    EXPECT_EQ(listed(table.scan()), "r f:new=;");
    db.alter("t", {.drop = {"f"}});
    db.alter("t", {.set = {{"f"}}});
    EXPECT_EQ(listed(table.scan()), "");
    db.drop("t");
    EXPECT_REFUSED(table.get("r"), "there is no table");
    EXPECT_TRUE(db.tables().empty());
  });
}

TEST_F(Tables, ServersEnforceWhatARoleWasGranted) {
  on_first([](const Database& db) {
    db.create("t", {{"open"}, {"secret"}, {"inbox"}})
        .apply(RowMutation("r").set("open:", "1").set("secret:", "2"));
    db.grant("t", "guest", {{"open", "secret"}, {"inbox"}});
    db.revoke("t", "guest", {{"secret"}});
  });
  options_.role = "guest";
  on_first([](const Database& db) {
    const Table table = db.table("t");
    table.put("r", "inbox:", "3");
    EXPECT_EQ(listed(table.get("r")), "r open:=1;");
    EXPECT_REFUSED(table.get("r", {.columns = {"secret:"}}), "may not read the family 'secret'");
    EXPECT_REFUSED(table.put("r", "open:", ""), "may not write the family 'open'");
    EXPECT_REFUSED(table.apply(RowMutation("r").delete_row()), "may not write");
    EXPECT_REFUSED(table.increment("r", "inbox:n"), "may not read the family 'inbox'");
    EXPECT_REFUSED(table.check_and_mutate("secret:", "2", RowMutation("r")), "may not read");
    EXPECT_REFUSED(db.grant("t", "guest", {{"secret"}}), "a role cannot");
  });
  EXPECT_REFUSED(Database::open(options_.db, "stranger").table("t").get("r"), "may not read");
  EXPECT_REFUSED(Database::open(options_.db).table("t").put("r", "open:", ""), "only for reading");
}

}  // namespace
}  // namespace mr::test
