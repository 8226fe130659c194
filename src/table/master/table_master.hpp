#pragma once

#include "lock/lock_session.hpp"
#include "rpc/rpc_endpoint.hpp"
#include "table/files/manifest.hpp"
#include "table/master/assignments.hpp"
#include "table/master/file_collector.hpp"
#include "table/master/location_writer.hpp"

namespace mr::detail::tables {

// The master of a database, for as long as it holds the lock. It works on a thread of its own, and
// holds each answer back until the manifest is synced. Any thread may call.
class TableMaster {
 public:
  // `on_deposed` hears that a successor has sealed the manifest.
  TableMaster(const Launch& launch, RpcChannel& channel, locks::LockSession& session,
              locks::Guard lock, Work on_deposed);
  ~TableMaster();

  void take(of_master::GetOrders request, const Call& call);
  void take(of_master::Commit commit, const Call& call);
  void take(of_master::Administer request, const Call& call);
  // Once the servers have left. It waits until the unused files are gone.
  Reply close();

 private:
  struct Pending {
    of_master::Administer request;
    Respond respond;
    enum class Phase { waiting, compacting, unloading, publishing } phase = Phase::waiting;
  };

  void on_thread(Work work, Respond respond = {});
  void attempt(const Work& work);
  void apply(Edit edit);
  void set_tidy(bool tidy);
  void settle();
  void watch_servers();
  void forget_ended_jobs();
  bool advance(Pending& pending);
  bool publish_schemas();
  void publish_locations();
  void poke_servers();
  const Catalog& catalog() const { return manifest_.catalog(); }

  const Launch& launch_;
  RpcChannel& channel_;
  locks::LockSession& session_;
  const locks::Guard lock_;
  const Work on_deposed_;
  Manifest manifest_;
  FileCollector collector_;
  Assignments assignments_;
  // Shared, since a reply may come after the master has gone.
  const std::shared_ptr<std::atomic<bool>> locations_failed_ =
      std::make_shared<std::atomic<bool>>();
  LocationWriter locations_;

  Reply failure_;
  bool told_of_failure_ = false;
  bool untidy_ = false;
  bool closed_ = false;
  bool settle_queued_ = false;
  std::optional<double> plan_at_;  // empty until the servers are known
  bool schemas_published_ = false;
  std::optional<Rank> root_;
  std::map<ServerId, double> poked_at_;
  std::deque<Pending> pending_;
  std::vector<std::pair<Respond, Reply>> answers_;

  std::atomic<bool> stopping_{false};
  Executor thread_{false};
  Ticker ticker_;
  std::jthread watcher_;
};

}  // namespace mr::detail::tables
