#pragma once

#include "table/server/maintenance.hpp"
#include "table/server/read_service.hpp"
#include "table/server/write_service.hpp"

namespace mr::detail::tables {

// One rank's tablet server, for the life of one session with the lock service. Any thread may call,
// and none but leave() waits.
class TabletServer {
 public:
  // `on_deposed` hears that the server has been taken for dead. It then serves nothing more.
  TabletServer(const Launch& launch, RpcChannel& channel, Rank rank,
               const locks::LockSession& session, Work on_deposed);
  ~TabletServer();

  ServerId id() const { return context_.master.server(); }
  void take(of_server::Get get, Call call);
  void take(of_server::Scan scan, Call call);
  void take(of_server::Write write, Call call) { writes_.take(std::move(write), std::move(call)); }
  void take(of_server::Poke /*poke*/, const Call& call) {
    maintenance_.poke();
    call.respond({});
  }
  // Returns what has gone wrong here, if anything has.
  Reply leave(bool hurry) { return maintenance_.leave(hurry); }
  // Makes all its work end soon.
  void stop();

 private:
  Reply attempt(const Work& work);
  Reply if_still_serving(Reply read) const;

  const Work on_deposed_;
  std::atomic<bool> stopped_{false};
  ServerContext context_;
  ReadService reads_;
  ExecutorPair readers_;
  Maintenance maintenance_;
  WriteService writes_;
};

}  // namespace mr::detail::tables
