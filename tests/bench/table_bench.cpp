// table-bench mrapp DB MEMORY ROWS WORK...        under mpirun; rank 0 is the client
// table-bench postgres CONNECTION 0 ROWS WORK...
// The Bigtable paper's benchmark, with values of 1,000 random bytes, in synced batches of 1,000. It
// prints each piece of work and its rows a second, and checks every value that it reads.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <libpq-fe.h>

#include <cstring>
#include <mr/table.hpp>
#include <numeric>
#include <random>

#include "base/clock.hpp"

namespace {

using mr::detail::steady_seconds;
using Keys = std::vector<std::string>;
using Visit = std::function<void(std::string_view key, std::string_view value)>;

constexpr std::size_t value_size = 1000;
constexpr std::size_t batch_size = 1000;

std::string_view value_of(std::string_view key) {
  static const std::string noise = [] {
    std::string bytes(1 << 20, '\0');
    std::ranges::generate(
        bytes, [random = std::mt19937(1)]() mutable { return static_cast<char>(random()); });
    return bytes;
  }();
  return std::string_view(noise).substr(
      std::hash<std::string_view>{}(key) % (noise.size() - value_size), value_size);
}

class Peer {
 public:
  virtual ~Peer() = default;
  virtual void create(const std::string& table) = 0;
  virtual void write(const std::string& table, const Keys& keys) = 0;
  virtual void read(const std::string& table, const Keys& keys, const Visit& visit) = 0;
  virtual void scan(const std::string& table, const Visit& visit) = 0;
};

class Mrapp final : public Peer {
 public:
  explicit Mrapp(mr::Database db) : db_(std::move(db)) {}

  void create(const std::string& table) override { db_.create(table, {{"f", 1}}); }
  void write(const std::string& table, const Keys& keys) override {
    mr::BatchWriter writer = db_.table(table).writer();
    for (const std::string& key : keys) writer.put(key, "f:", value_of(key));
    writer.flush();
  }
  void read(const std::string& table, const Keys& keys, const Visit& visit) override {
    for (const mr::Row& row : db_.table(table).get_many(keys))
      visit(row.key(), row.cells.at(0).value);
  }
  void scan(const std::string& table, const Visit& visit) override {
    for (const mr::Cell& cell : db_.table(table).scan()) visit(cell.row, cell.value);
  }

 private:
  mr::Database db_;
};

// By its fastest ways: binary COPY, which cannot even replace a row, and a prepared query.
class Postgres final : public Peer {
 public:
  explicit Postgres(const char* connection) : link_(PQconnectdb(connection), PQfinish) {}

  void create(const std::string& table) override {
    execute("create table " + table + " (k bytea primary key, v bytea)");
    execute(
        fmt::format("prepare get_{0} (bytea[]) as select k, v from {0} where k = any($1)", table));
  }

  void write(const std::string& table, const Keys& keys) override {
    bytes_.assign("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", copy_header_size);
    for (const std::string& key : keys) {
      bytes_.append("\0\2", 2);
      append_field(key);
      append_field(value_of(key));
    }
    bytes_ += "\377\377";
    execute("copy " + table + " from stdin (format binary)");
    PQputCopyData(link_.get(), bytes_.data(), static_cast<int>(bytes_.size()));
    PQputCopyEnd(link_.get(), nullptr);
    finish_copy();
  }

  void read(const std::string& table, const Keys& keys, const Visit& visit) override {
    constexpr std::size_t bytea = 17;
    bytes_.clear();
    for (const std::size_t word :
         {std::size_t{1}, std::size_t{0}, bytea, keys.size(), std::size_t{1}})
      append_word(word);
    for (const std::string& key : keys) append_field(key);
    const char* const array = bytes_.data();
    const int size = static_cast<int>(bytes_.size());
    const int binary = 1;
    const auto result = checked(
        PQexecPrepared(link_.get(), ("get_" + table).c_str(), 1, &array, &size, &binary, binary));
    const auto field = [&](int row, int column) {
      return std::string_view(PQgetvalue(result.get(), row, column),
                              PQgetlength(result.get(), row, column));
    };
    for (int row = 0; row < PQntuples(result.get()); ++row) visit(field(row, 0), field(row, 1));
  }

  void scan(const std::string& table, const Visit& visit) override {
    execute("copy (select k, v from " + table + " order by k) to stdout (format binary)");
    char* row = nullptr;
    for (int size = 0; (size = PQgetCopyData(link_.get(), &row, 0)) > 0; PQfreemem(row)) {
      const std::string_view bytes(row, size);
      if (bytes.size() > value_size)
        visit(bytes.substr(size - value_size - 4 - 16, 16), bytes.substr(size - value_size));
    }
    finish_copy();
  }

 private:
  static constexpr std::size_t copy_header_size = 19;
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  Result checked(PGresult* raw) const {
    Result result(raw, PQclear);
    if (PQresultStatus(raw) == PGRES_FATAL_ERROR)
      throw std::runtime_error(PQerrorMessage(link_.get()));
    return result;
  }
  void execute(const std::string& command) const { checked(PQexec(link_.get(), command.c_str())); }
  void finish_copy() const {
    while (PGresult* const result = PQgetResult(link_.get())) checked(result);
  }
  void append_word(std::size_t number) {
    const std::uint32_t word = htonl(static_cast<std::uint32_t>(number));
    bytes_.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  void append_field(std::string_view field) {
    append_word(field.size());
    bytes_ += field;
  }

  std::unique_ptr<PGconn, decltype(&PQfinish)> link_;
  std::string bytes_;
};

class Benchmark {
 public:
  Benchmark(Peer& peer, std::size_t rows) : peer_(peer), rows_(rows) {}

  void run(const std::string& work) {
    const bool in_order = work.starts_with("sequential") || work == "scan";
    const std::string table = in_order ? "in_order" : "at_random";
    // A read from memory goes over a tenth of the rows ten times, once they have been read.
    const std::size_t passes = work == "memory-read" ? 10 : 1;
    std::vector<std::uint32_t> order(work == "latency" ? std::min<std::size_t>(rows_, 50'000)
                                                       : rows_ / passes);
    std::iota(order.begin(), order.end(), 0);
    const auto pass = [&](std::size_t size, const std::function<void(const Keys&)>& take) {
      Keys keys;
      for (std::size_t first = 0; first < order.size(); first += size) {
        keys.resize(std::min(size, order.size() - first));
        for (std::size_t index = 0; index < keys.size(); ++index) {
          keys[index].resize(16);
          fmt::format_to(keys[index].data(), "{:016}", order[first + index]);
        }
        take(keys);
      }
    };
    std::size_t seen = 0;
    const Visit check = [&](std::string_view key, std::string_view value) {
      if (value != value_of(key)) throw std::runtime_error("a wrong value was read");
      ++seen;
    };
    const auto read = [&](const Keys& keys) { peer_.read(table, keys, check); };

    if (!in_order) std::ranges::shuffle(order, random_);
    if (work.ends_with("write")) peer_.create(table);
    if (work == "memory-read" || work == "latency") pass(batch_size, read);
    seen = 0;
    std::vector<double> waits;
    const double began = steady_seconds();
    if (work.ends_with("write")) {
      pass(batch_size, [&](const Keys& keys) { peer_.write(table, keys), seen += keys.size(); });
    } else if (work.ends_with("scan")) {
      peer_.scan(table, check);
    } else if (work == "latency") {
      pass(1, [&](const Keys& keys) {
        const double asked = steady_seconds();
        read(keys);
        waits.push_back(steady_seconds() - asked);
      });
    } else {
      for (std::size_t round = 0; round < passes; ++round) pass(batch_size, read);
    }
    fmt::print("{} {:.0f}\n", work, static_cast<double>(seen) / (steady_seconds() - began));
    if (seen != passes * order.size()) throw std::runtime_error("rows are missing");
    std::ranges::sort(waits);
    if (!waits.empty())
      fmt::print("median {:.1f}\np99 {:.1f}\n", 1e6 * waits[waits.size() / 2],
                 1e6 * waits[waits.size() * 99 / 100]);
    std::fflush(stdout);
  }

 private:
  Peer& peer_;
  const std::size_t rows_;
  std::mt19937 random_{1};
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto run = [&](Peer&& peer) {
    Benchmark benchmark(peer, std::stoull(words.at(3)));
    for (std::size_t index = 4; index < words.size(); ++index) benchmark.run(words[index]);
  };
  if (words.at(0) == "postgres") return run(Postgres(words.at(1).c_str())), 0;
  MPI_Init(&argc, &argv);
  mr::with_database({.memory = std::stoull(words.at(2)) << 20U, .db = words.at(1)}, MPI_COMM_WORLD,
                    [&](const mr::Database& db) { db.rank() == 0 ? run(Mrapp(db)) : void(); });
  return MPI_Finalize();
} catch (const std::exception& error) {
  fmt::print(stderr, "table-bench: {}\n", error.what());
  return 1;
}
