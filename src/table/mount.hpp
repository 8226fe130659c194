#pragma once

#include "lock/embedded_locks.hpp"
#include "rpc/rendezvous.hpp"
#include "table/host.hpp"

namespace mr::detail::tables {

// One rank's part of a database that is up. While it lasts, mr::Database::current() works in this
// process. Main thread only, which must keep polling the session's endpoint.
class Mount {
 public:
  enum class Use {
    create,  // if there is no database
    alone,
    beside_job,  // the tablet server then takes only a share of the memory
  };

  // All ranks call it. If the database does not come up, each throws the same Error. A store that
  // holds it must be mounted.
  Mount(Session& session, const Options& options, Use use);
  Mount(const Mount&) = delete;
  Mount& operator=(const Mount&) = delete;
  ~Mount();

  const Launch& launch() const { return launch_; }
  // Waits for all ranks that are alive, and then for the servers to flush.
  Rendezvous::Outcome close(Status status, const std::string& message = {});

 private:
  void claim(const Options& options, Use use);

  Session& session_;
  std::unique_ptr<Lease> lease_;
  std::optional<locks::LockServer> lock_server_;
  Launch launch_;
  std::optional<Rendezvous> rendezvous_;
  std::optional<Host> host_;
};

// Waits until an earlier launch is seen to be dead, and refuses if it lives.
std::unique_ptr<Lease> claim_database(const Directory& directory, double timeout);

// All ranks call it. It brings up the options' store, if they name one, runs `work` on another
// thread, and closes the session. It throws the first failure of any rank, and otherwise returns
// those that were lost. With a `use`, the database is up meanwhile.
std::vector<Rank> run_on_ranks(Session& session, const Options& options,
                               std::optional<Mount::Use> use, const Work& work);

}  // namespace mr::detail::tables
