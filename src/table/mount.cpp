#include "table/mount.hpp"

#include <fmt/format.h>
#include <csignal>

#include "base/host/limits.hpp"
#include "base/process_wide.hpp"
#include "base/text.hpp"
#include "lock/etcd_locks.hpp"
#include "store/mount.hpp"
#include "table/client/client.hpp"

namespace mr::detail::tables {
namespace {

// The stages of the rendezvous. A program's own barriers come before them.
enum : std::uint32_t { work_done = 1, servers_closed, master_closed, hosts_stopped };

Rendezvous::Failure failure_of(Status status, const std::string& message) {
  return status == Status::done ? Rendezvous::Failure() : std::pair(status, message);
}

// That a server or the master has merely gone is no failure: its logs have all.
Rendezvous::Failure failure_of(const Reply& reply) {
  return failure_of(reply.fault == Fault::failed ? Status::failed : Status::done, reply.bytes);
}

locks::EtcdOptions etcd_options(const Options& options, const Directory& directory) {
  return {options.locks,
          options.locks_ca,
          options.locks_cert,
          options.locks_key,
          fmt::format("/mrapp/{:016x}/", checksum(directory.metadata)),
          std::clamp(options.worker_timeout / 2, 1.0, 10.0)};
}

}  // namespace

// A launch that is only frozen has lost its sessions before another can take over.
std::unique_ptr<Lease> claim_database(const Directory& directory, double timeout) {
  return std::make_unique<Lease>(
      directory.metadata, fmt::format("{:016x}", random_number()), timeout,
      "another launch is writing to the database " + quote(directory.root),
      "wait for it; get, scan and describe work meanwhile");
}

void Mount::claim(const Options& options, Use use) {
  if (options.db.empty()) refuse("name the database with --db or $MRAPP_DB");
  if (!options.role.empty()) require_name("role", options.role);
  if (options.locks.empty() && !(options.locks_ca + options.locks_cert + options.locks_key).empty())
    refuse("certificates are for etcd; name it with --locks");
  const std::uint64_t share =
      std::min(node_memory() / session_.world().most_on_a_node() / 2, memory_within_limits());
  const std::uint64_t memory =
      (options.memory != 0 ? options.memory : share) / (use == Use::beside_job ? 4 : 1);
  if (options.memory != 0 && memory < ServerBudget::minimum) {
    refuse("--memory is too small for tables; the minimum is " +
           format_bytes(ServerBudget::minimum * (use == Use::beside_job ? 4 : 1)));
  }
  launch_ = {.id = random_number(),
             .directory = (use == Use::create ? Directory::create : Directory::open)(options.db),
             .memory = std::max(memory, ServerBudget::minimum),
             .timeout = options.worker_timeout,
             .ranks = session_.size()};
  if (!options.locks.empty())
    locks::connect_to_etcd(etcd_options(options, launch_.directory))->list(master_files);
  lease_ = claim_database(launch_.directory, launch_.timeout);
  launch_.launch_directory = lease_->directory();
  if (make_directory(launch_.directory.log())) sync_directory(launch_.directory.metadata);
  if (options.locks.empty())
    lock_server_.emplace(*session_.endpoint(), join(launch_.directory.metadata, "locks"), *lease_);
}

Mount::Mount(Session& session, const Options& options, Use use) : session_(session) {
  if (ProcessWide<Client>::get()) refuse("a process can use one database at a time");
  launch_ = session.run_on_rank0([&] {
    try {
      claim(options, use);
    } catch (...) {
      throw current_error(Status::refused);
    }
    return launch_;
  });
  const auto& endpoint = session.endpoint();
  endpoint->set_eager(true);
  rendezvous_.emplace(session);
  host_.emplace(launch_, *endpoint, session.rank(),
                options.locks.empty()
                    ? locks::connect_to_rank0(endpoint, launch_.timeout)
                    : locks::connect_to_etcd(etcd_options(options, launch_.directory)),
                !options.locks.empty());
  ProcessWide<Client>::set(std::make_shared<Client>(
      endpoint, ClientOptions{session.rank(), session.size(), options.role, launch_.timeout}));
}

Mount::~Mount() {
  if (host_) close(Status::failed, "the launch has failed");
}

Rendezvous::Outcome Mount::close(Status status, const std::string& message) {
  RpcEndpoint& endpoint = *session_.endpoint();
  Rendezvous::Outcome outcome;
  endpoint.poll_during([&] {
    outcome = Rendezvous::meet(endpoint, work_done, failure_of(status, message));
    if (const auto client = ProcessWide<Client>::get()) client->close();
    ProcessWide<Client>::set(nullptr);
    // A rank that was lost and is back may be here alone.
    const bool is_alone = std::ranges::count(outcome.lost, 0) != 0;
    if (!is_alone) {
      Rendezvous::meet(endpoint, servers_closed,
                       failure_of(host_->close_server(outcome.failure.has_value())));
      Rendezvous::meet(endpoint, master_closed, failure_of(host_->close_master()));
    }
    host_->stop();
    if (!is_alone) outcome = Rendezvous::meet(endpoint, hosts_stopped);
  });
  endpoint.set_eager(false);
  host_.reset();
  lock_server_.reset();
  lease_.reset();
  return outcome;
}

std::vector<Rank> run_on_ranks(Session& session, const Options& options,
                               std::optional<Mount::Use> use, const Work& work) {
  std::optional<chunks::Mount> store;
  Rendezvous::Outcome outcome;
  const auto attempt = [&](const Work& step) {
    try {
      step();
    } catch (...) {
      outcome.failure = {current_error().status(), current_exception_message()};
    }
  };
  attempt([&] {
    if (!(options.worker_timeout >= 0.5)) refuse("--worker-timeout must be at least 0.5 seconds");
    session.endpoint()->set_timeout(options.worker_timeout);
    if (!options.store.empty())
      store.emplace(session, chunks::MountOptions{options.store, options.time_limit});
    std::optional<Mount> database;
    std::optional<Rendezvous> rendezvous;
    use ? void(database.emplace(session, options, *use)) : void(rendezvous.emplace(session));
    attempt([&] { session.endpoint()->poll_during(work); });
    const auto [status, message] = outcome.failure.value_or(std::pair(Status::done, ""));
    outcome = database ? database->close(status, message)
                       : Rendezvous::meet(*session.endpoint(), work_done, outcome.failure);
  });
  if (store) store->close(outcome.failure ? outcome.failure->first : Status::done);
  for (const Rank rank : outcome.lost) session.signal(rank, SIGCONT);
  session.close();
  if (outcome.failure) throw Error(outcome.failure->first, outcome.failure->second);
  return outcome.lost;
}

}  // namespace mr::detail::tables
