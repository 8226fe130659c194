#pragma once

#include "table/master/table_master.hpp"
#include "table/server/metadata_tablets.hpp"
#include "table/server/tablet_server.hpp"

namespace mr::detail::tables {

// One rank's part in a database: its session with the lock service, its tablet server, and the
// master if it wins the election. When a session ends, all of those are made anew.
class Host {
 public:
  // On the main thread. With `replicated`, the lock service outlives any rank, so the master is a
  // worker that can be replaced.
  Host(Launch launch, RpcEndpoint& endpoint, Rank rank, std::unique_ptr<locks::LockService> service,
       bool replicated);
  ~Host() { stop(); }

  // These wait, and so need the main thread to poll. The first two return what has gone wrong.
  Reply close_server(bool hurry);
  Reply close_master();
  void stop();

 private:
  template <class Request, class Part>
  void pass_to(std::unique_ptr<Part>& part);
  void keep_sessions();
  void run_session();
  void start_server(locks::LockSession& session);
  void start_master(locks::LockSession& session);
  void end_session();
  bool all_lost(Rank end) const;

  const Launch launch_;
  RpcEndpoint& endpoint_;
  const Rank rank_;
  const std::unique_ptr<locks::LockService> locks_;
  const bool replicated_;
  MetadataTablets metadata_;
  std::atomic<bool> stopping_{false};
  std::atomic<bool> session_over_{false};
  std::atomic<bool> closing_{false};

  std::mutex parts_mutex_;  // held while the server or the master is made, closed or destroyed
  std::mutex mutex_;        // for the next three
  of_host::Whereabouts whereabouts_;
  std::unique_ptr<TabletServer> server_;
  std::unique_ptr<TableMaster> master_;

  Executor lookups_{false};
  RpcService service_;
  std::jthread thread_;
};

}  // namespace mr::detail::tables
