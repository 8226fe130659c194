#include "base/deferred_writes.hpp"
#include "base/process_wide.hpp"
#include "mr/table.hpp"
#include "rpc/callers_world.hpp"
#include "table/client/file_channel.hpp"
#include "table/client/scan_stream.hpp"
#include "table/client/write_stream.hpp"
#include "table/mount.hpp"

namespace mr {
namespace {

namespace engine = detail::tables;

void refuse_in_task(const char* what, const char* advice) {
  if (detail::DeferredWrites::current())
    throw detail::Fatal(std::string("a task may run twice, and so cannot ") + what + "; " + advice);
}

engine::Outcome write_now(const std::shared_ptr<engine::Client>& client, const std::string& table,
                          std::string_view row, std::string_view changes) {
  engine::WriteStream stream(client, table);
  stream.add(row, changes);
  return stream.flush();
}

void administer(engine::Client& client, const std::string& table,
                engine::of_master::Operation operation) {
  refuse_in_task("change a table's rules", "do that before the job");
  client.administer({std::move(operation), table});
}

}  // namespace

const Cell* Scanner::next() { return stream_->next(); }

BatchWriter::~BatchWriter() noexcept(false) {  // NOLINT(bugprone-exception-escape)
  if (stream_ && std::uncaught_exceptions() == exceptions_) flush();
}

void BatchWriter::apply(const RowMutation& mutation) {
  stream_->add(mutation.row(), mutation.encoded_changes());
}

void BatchWriter::put(std::string_view row, std::string_view column, std::string_view value,
                      Timestamp time) {
  stream_->set({row, column, time, value});
}

void BatchWriter::flush() { stream_->flush(); }

std::vector<Family> Table::families() const {
  const auto schema = client_->schema(name_, true);
  std::vector<Family> rules(schema->families.size());
  std::ranges::transform(schema->families, rules.begin(), &engine::FamilySchema::rules);
  return rules;
}

void Table::apply(const RowMutation& mutation) const {
  write_now(client_, name_, mutation.row(), mutation.encoded_changes());
}

void Table::put(std::string_view row, std::string_view column, std::string_view value,
                Timestamp time) const {
  apply(RowMutation(row).set(column, value, time));
}

std::int64_t Table::increment(std::string_view row, std::string_view column,
                              std::int64_t amount) const {
  refuse_in_task("read the result of an increment", "use RowMutation::add");
  return write_now(client_, name_, row, RowMutation(row).add(column, amount).encoded_changes())
      .counter;
}

bool Table::check_and_mutate(std::string_view column, std::optional<std::string_view> expected,
                             const RowMutation& mutation) const {
  using engine::Change;
  refuse_in_task("make a checked mutation", "decide in a reduce, which has all values of its key");
  std::string changes;
  Change{expected ? Change::Kind::expect : Change::Kind::expect_absent, column, 0,
         expected.value_or("")}
      .append_to(changes);
  return write_now(client_, name_, mutation.row(), changes + mutation.encoded_changes()).applied;
}

BatchWriter Table::writer() const {
  return BatchWriter(std::make_shared<engine::WriteStream>(client_, name_));
}

Row Table::get(std::string_view row, const Filter& filter) const {
  return std::move(
      engine::get_rows(client_, {name_, client_->options().role, filter}, {&row, 1})[0]);
}

std::vector<Row> Table::get_many(const std::vector<std::string>& rows, const Filter& filter) const {
  return engine::get_rows(client_, {name_, client_->options().role, filter},
                          std::vector<std::string_view>(rows.begin(), rows.end()));
}

Scanner Table::scan_ranges(std::vector<RowRange> ranges, const Filter& filter,
                           std::uint64_t limit) const {
  Scanner scanner;
  scanner.stream_ = std::make_shared<engine::ScanStream>(
      client_, engine::of_server::Query{name_, client_->options().role, filter}, std::move(ranges),
      limit);
  return scanner;
}

Database Database::current() {
  auto client = detail::ProcessWide<engine::Client>::get();
  if (!client) detail::refuse("no database is up; give --db, or use mr::with_database");
  return Database(std::move(client));
}

Database Database::open(const std::string& directory, const std::string& role) try {
  return Database(std::make_shared<engine::Client>(
      std::make_shared<engine::FileChannel>(engine::Directory::open(directory)),
      engine::ClientOptions{.role = role}));
} catch (const detail::IoError&) {
  throw detail::current_error(Status::refused);
}

std::vector<std::string> Database::tables() const {
  std::vector<std::string> names;
  for (engine::Schema& schema : client_->schemas()) names.push_back(std::move(schema.name));
  return names;
}

Table Database::table(const std::string& name) const {
  return {client_, client_->schema(name, false)->name};
}

Table Database::create(const std::string& name, const std::vector<Family>& families,
                       const TableOptions& options) const {
  administer(
      *client_, name,
      engine::of_master::Create{families, options.tablet_size, options.splits, options.may_exist});
  return {client_, name};
}

void Database::alter(const std::string& name, const Alteration& alteration) const {
  administer(*client_, name,
             engine::of_master::Alter{alteration.set, alteration.drop, alteration.tablet_size});
}

void Database::drop(const std::string& name) const {
  administer(*client_, name, engine::of_master::Drop{});
}

void Database::grant(const std::string& name, const std::string& role, const Access& access) const {
  administer(*client_, name, engine::of_master::Grant{role, access.read, access.write});
}

void Database::revoke(const std::string& name, const std::string& role,
                      const Access& access) const {
  administer(*client_, name, engine::of_master::Grant{role, access.read, access.write, true});
}

void Database::compact(const std::string& name) const {
  administer(*client_, name, engine::of_master::Compact{});
}

int Database::rank() const { return static_cast<int>(client_->options().rank); }

int Database::ranks() const { return static_cast<int>(client_->options().ranks); }

void Database::barrier() const {
  refuse_in_task("wait at a barrier", "use a pipeline's stages");
  if (ranks() > 1) detail::Rendezvous::meet(client_->channel(), 0);
}

std::vector<int> with_database(const Options& options, MPI_Comm comm,
                               const std::function<void(const Database&)>& body) {
  using namespace detail;
  World world = callers_world(comm, "mr::with_database");
  Session session(world, "table", steady_seconds(), Options{}.worker_timeout);
  const auto lost = engine::run_on_ranks(session, options, engine::Mount::Use::create,
                                         [&] { body(Database::current()); });
  return {lost.begin(), lost.end()};
}

std::vector<int> with_database(const std::string& directory, MPI_Comm comm,
                               const std::function<void(const Database&)>& body) {
  return with_database(Options{.db = directory}, comm, body);
}

}  // namespace mr
